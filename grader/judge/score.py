"""The rows of a result and their points. They depend on the assignment, never on a submission."""

from __future__ import annotations

import math
from collections import Counter
from itertools import chain

from msgspec.structs import replace

from ..bank import Bank, Check, Function
from ..config import Settings
from ..result import Row

HIDDEN_SUFFIX = " (hidden cases)"


def blank_rows(bank: Bank, settings: Settings) -> list[Row]:
    if settings.suite:
        return [replace(row) for row in bank.units[0].rows]
    checks: dict[str, list[Check]] = {name: [] for name in bank.functions}
    for check in bank.checks:
        checks[check.function].append(check)
    # For each function its checks, and for each check its rows: public and hidden, worth the same.
    plan = {name: _rows_by_check(bank.functions[name], checks[name], settings) for name in checks}
    weights = _fractions([settings.weights.get(name, 1) for name in plan])
    shares = [_shares(groups, settings) for groups in plan.values()]
    smallest = settings.points * min(weight * min(own) for weight, own in zip(weights, shares))
    grain = min(2.0 ** math.ceil(math.log2(smallest)), 0.25)
    totals = _apportion(settings.points, weights, [1] * len(plan), grain)
    for groups, total, own in zip(plan.values(), totals, shares):
        for group, points in zip(groups, _apportion(total, own, list(map(len, groups)), grain)):
            for row in group:
                row.max_score = points
    rows = []
    for unit_number, unit in enumerate(bank.units, 1):
        for number, function in enumerate(unit.functions, 1):
            for row_number, row in enumerate(chain(*plan[function.name]), 1):
                row.number = f"{unit_number:02}.{number:02}.{row_number:02}"
                rows.append(row)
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


def _shares(groups: list[list[Row]], settings: Settings) -> list[float]:
    """The part of its function's points that one row of each group should have."""
    kinds = Counter(group[0].kind for group in groups)
    parts = _fractions([getattr(settings.shares, g[0].kind) / kinds[g[0].kind] for g in groups])
    return [part / len(group) for part, group in zip(parts, groups)]


def _fractions(weights: list[float]) -> list[float]:
    return [weight / sum(weights) for weight in weights]


def _apportion(total: float, shares: list[float], counts: list[int], grain: float) -> list[float]:
    """Rounds shares to multiples of a power of two, so that every sum of points is exact."""
    points = [max(share * total // grain, 1) * grain for share in shares]
    left = total - sum(value * count for value, count in zip(points, counts))
    if left < 0:
        return _apportion(total, shares, counts, grain / 2)
    by_need = sorted(range(len(shares)), key=lambda index: points[index] - shares[index] * total)
    for index in by_need:
        if grain * counts[index] <= left:
            points[index] += grain
            left -= grain * counts[index]
    points[by_need[-1]] += left / counts[by_need[-1]]
    return points
