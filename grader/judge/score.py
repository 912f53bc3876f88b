"""Points: what each row is worth, and what share of it a verdict earns."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from ..bank import Bank, Check, Function
from ..config import FILE_NAME, Settings
from ..errors import AuthorError
from ..kinds.trial import Verdict
from ..result import Row
from ..text import points
from ..values.compare import Fit

HIDDEN_SUFFIX = " (hidden cases)"
EDGE_SHARE = 0.75  # is kept by code that is wrong only at an edge, such as zero steps
NEAR_SHARE = 0.8  # is kept by code that has the right formula with too little precision


class Credit(NamedTuple):
    """The share of a check's points that a verdict earns, with the reasons for a partial one."""

    share: float
    parts: tuple[int, ...] = ()  # those of the result that earned something
    fails_at_edges: bool = False
    is_imprecise: bool = False
    is_slow: bool = False  # it ran out of time on a large case, which counts as an edge


def credit(verdict: Verdict) -> Credit:
    """Each part of the result carries an equal share, unless junk would get that part right."""
    trial = verdict.trial
    if not verdict.failures:
        return Credit(1.0, tuple(range(len(trial.parts))))
    unrun = dict.fromkeys(range(len(verdict.cases), len(trial.cases)), trial.all_wrong)
    ordinary, at_edges = [Fit.RIGHT] * len(trial.parts), [Fit.RIGHT] * len(trial.parts)
    last, fault = len(verdict.cases) - 1, verdict.last_fault
    is_slow = bool(fault and fault.kind == "timeout" and trial.cases[last].is_large)
    for index, fits in (verdict.failures | unrun).items():
        case = trial.cases[index]
        is_edge = case.edges or (is_slow and case.is_large and index >= last)
        worst = at_edges if is_edge else ordinary
        worst[:] = map(max, worst, fits)
    shares = {}
    for index, part in enumerate(trial.parts):
        share = 1.0
        if ordinary[index] is Fit.WRONG:
            share = 0.0
        elif at_edges[index] is Fit.WRONG:
            share = EDGE_SHARE * (NEAR_SHARE if ordinary[index] is Fit.NEAR else 1)
        elif Fit.NEAR in (ordinary[index], at_edges[index]):
            share = NEAR_SHARE
        if part.is_work or share < 1:
            shares[index] = share
    earning = tuple(i for i, share in shares.items() if share and trial.parts[i].is_work)
    if not earning:
        return Credit(0.0)
    return Credit(
        sum(shares.values()) / len(shares),
        earning,
        fails_at_edges=any(at_edges[index] is Fit.WRONG for index in earning),
        is_imprecise=any(Fit.NEAR in (ordinary[index], at_edges[index]) for index in earning),
        is_slow=is_slow,
    )


def is_memorized(public: Credit, spot: Verdict) -> bool:
    """Whether a part that earned points on the handout's cases fails half of the spot cases."""
    total = len(spot.trial.cases)
    for part in public.parts:
        right = sum(not case.fits or case.fits[part] is not Fit.WRONG for case in spot.cases)
        if 2 * right <= total:
            return True
    return False


def row_name(check: Check) -> str:
    return check.title + HIDDEN_SUFFIX if check.hidden else check.title


def conventions_name(function: str) -> str:
    return f"{function} returns the documented shape and leaves its arguments unchanged"


class _Group(NamedTuple):
    """The rows of one check, public and hidden, which are worth the same."""

    rows: list[Row]
    points: float | None = None  # if the author fixed them


def blank_rows(bank: Bank, settings: Settings) -> list[Row]:
    """Every row with its points. They depend on the assignment, never on a submission."""
    if settings.suite:
        return [replace(row) for row in bank.units[0].rows]
    checks: dict[str, list[Check]] = {name: [] for name in bank.functions}
    for check in bank.checks:
        if check.audience != "spot":
            checks[check.function].append(check)
    plan = {name: _groups(bank.functions[name], checks[name], settings) for name in checks}
    _share_out(plan, settings)
    rows = []
    for unit_number, unit in enumerate(bank.units, 1):
        for number, function in enumerate(unit.functions, 1):
            own = [row for group in plan[function.name] for row in group.rows]
            for row_number, row in enumerate(own, 1):
                row.number = f"{unit_number:02}.{number:02}.{row_number:02}"
            rows += own
    return rows


def _groups(function: Function, checks: list[Check], settings: Settings) -> list[_Group]:
    visibility = settings.visibility
    groups: dict[str, _Group] = {}
    for check in checks:
        shown = visibility.hidden if check.hidden else visibility.public
        row = Row(row_name(check), "", function.unit, function.name, check.kind, 0, shown)
        row.hidden = check.hidden
        groups.setdefault(check.title, _Group([], check.points)).rows.append(row)
    if any(check.conventions for check in checks):
        name = conventions_name(function.name)
        row = Row(name, "", function.unit, function.name, "conventions", 0, visibility.public)
        # Where the author gave every check its points, none are left for this row.
        are_fixed = all(check.points is not None for check in checks)
        groups[name] = _Group([row], 0 if are_fixed else None)
    return list(groups.values())


def _share_out(plan: dict[str, list[_Group]], settings: Settings) -> None:
    """Fixed points come first. The rest goes to the functions by weight, and then to their rows."""
    rest, sharing, claims = settings.points, {}, []
    for name, groups in plan.items():
        for group in groups:
            for row in group.rows:
                row.max_score = (group.points or 0) / len(group.rows)
                rest -= row.max_score
        free = [g for g in groups if g.points is None and getattr(settings.shares, g.rows[0].kind)]
        if free and settings.weights.get(name, 1):
            sharing[name] = free
            # A check with fixed points takes its part of the function's weight with it.
            parts = zip(groups, _shares(groups, settings))
            left = sum(part * len(group.rows) for group, part in parts if group.points is None)
            claims.append(settings.weights.get(name, 1) * round(left, 9))
    if rest < -1e-9:
        raise AuthorError(
            f"The checks' `points=` add up to {points(settings.points - rest)}, which is more than "
            f"the {points(settings.points)} of `points` in {FILE_NAME}. Raise that total."
        )
    if not sharing or rest < 1e-9:
        return
    weights = _fractions(claims)
    shares = [_shares(groups, settings) for groups in sharing.values()]
    smallest = rest * min(weight * min(own) for weight, own in zip(weights, shares))
    grain = min(2.0 ** math.ceil(math.log2(smallest)), 0.25)
    totals = _apportion(rest, weights, [1] * len(sharing), grain)
    for groups, total, own in zip(sharing.values(), totals, shares):
        counts = [len(group.rows) for group in groups]
        for group, worth in zip(groups, _apportion(total, own, counts, grain)):
            for row in group.rows:
                row.max_score = worth


def _shares(groups: list[_Group], settings: Settings) -> list[float]:
    """The part of its function's points that one row of each group should have."""
    kinds = [group.rows[0].kind for group in groups]
    counts = Counter(kinds)
    parts = _fractions([getattr(settings.shares, kind) / counts[kind] for kind in kinds])
    return [part / len(group.rows) for part, group in zip(parts, groups)]


def _fractions(weights: list[float]) -> list[float]:
    return [weight / sum(weights) for weight in weights]


def _apportion(total: float, shares: list[float], counts: list[int], grain: float) -> list[float]:
    """Rounds shares to multiples of a power of two, so that every sum of points is exact."""
    worth = [max(share * total // grain, 1) * grain for share in shares]
    left = total - sum(value * count for value, count in zip(worth, counts))
    if left < 0:
        return _apportion(total, shares, counts, grain / 2)
    by_need = sorted(range(len(shares)), key=lambda index: worth[index] - shares[index] * total)
    for index in by_need:
        if grain * counts[index] <= left:
            worth[index] += grain
            left -= grain * counts[index]
    worth[by_need[-1]] += left / counts[by_need[-1]]
    return worth
