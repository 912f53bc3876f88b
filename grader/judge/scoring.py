"""The rows of a result and their points. They depend on the assignment, never on a submission."""

from __future__ import annotations

import math
from collections import Counter

from msgspec.structs import replace

from ..results import Row
from ..settings import Settings
from .bank import Bank, Check, Function

HIDDEN_SUFFIX = " (hidden cases)"


def blank_rows(bank: Bank, settings: Settings) -> list[Row]:
    if settings.suite:
        return [replace(row) for row in bank.units[0].rows]
    rows: list[Row] = []
    checks: dict[str, list[Check]] = {name: [] for name in bank.functions}
    for check in bank.checks:
        checks[check.function].append(check)
    shares: list[list[float]] = []  # of each row, grouped by check so that its halves stay equal
    for unit_number, unit in enumerate(bank.units, 1):
        for number, function in enumerate(unit.functions, 1):
            groups = _rows_by_check(function, checks[function.name], settings)
            kinds = Counter(group[0].kind for group in groups)
            total = sum(getattr(settings.shares, kind) for kind in kinds)
            weight = settings.weights.get(function.name, 1)
            for group in groups:
                share = (
                    weight * getattr(settings.shares, group[0].kind) / total / kinds[group[0].kind]
                )
                shares.append([share / len(group)] * len(group))
            own = [row for group in groups for row in group]
            for row_number, row in enumerate(own, 1):
                row.number = f"{unit_number:02}.{number:02}.{row_number:02}"
            rows += own
    for row, points in zip(rows, _apportion(settings.points, shares)):
        row.max_score = points
    return rows


def row_name(check: Check) -> str:
    return check.title + HIDDEN_SUFFIX * check.hidden


def conventions_name(function: str) -> str:
    return f"{function} returns the documented shape and leaves its arguments unchanged"


def _rows_by_check(function: Function, checks: list[Check], settings: Settings) -> list[list[Row]]:
    visibility = settings.visibility
    groups: dict[str, list[Row]] = {}
    for check in checks:
        shown = visibility.hidden if check.hidden else visibility.public
        row = Row(
            row_name(check), "", function.unit, function.name, check.kind, 0, shown, check.hidden
        )
        groups.setdefault(check.title, []).append(row)
    if any(check.conventions for check in checks):
        name = conventions_name(function.name)
        groups[name] = [
            Row(name, "", function.unit, function.name, "conventions", 0, visibility.public)
        ]
    return list(groups.values())


def _apportion(total: float, shares: list[list[float]]) -> list[float]:
    """Rounds to multiples of a power of two, so that every sum of points is exact."""
    scale = total / sum(map(sum, shares))
    ideal = [group[0] * scale for group in shares]
    grain = min(2.0 ** math.floor(math.log2(min(ideal))), 0.25)
    points = [share // grain * grain for share in ideal]
    left = total - sum(value * len(group) for value, group in zip(points, shares))
    by_need = sorted(range(len(shares)), key=lambda index: points[index] - ideal[index])
    for index in by_need:
        if grain * len(shares[index]) <= left:
            points[index] += grain
            left -= grain * len(shares[index])
    points[by_need[-1]] += left / len(shares[by_need[-1]])
    return [value for value, group in zip(points, shares) for _ in group]
