"""Running Hypothesis: to draw a check's small and large cases."""

from __future__ import annotations

import contextlib
import hashlib
import sys
import tracemalloc
from collections.abc import Callable
from types import FrameType
from typing import Any

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Unsatisfiable
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from ..errors import AuthorError
from ..files import cache_folder
from ..kinds.spec import Case, Spec
from ..values import codec
from ..values.tree import own_numbers
from .strategies import Growth, Mode, growth, salt

MIN_DISTINCT = 3
WARM_UP = 10
USUAL_COUNT = 60  # of small cases in each half, where the author names no number
CHEAP_COUNT = 200

# Work is counted in numbers computed, and a line of Python costs as much as LINE_WORK of them.
LINE_WORK = 40
CALLBACK_WORK = 400  # a round trip between the worker and the judge
MAX_WORK = 400_000  # of a large case: plain loops need a second or two at worst
CHEAP_WORK = 2_000  # of a small case, on average
LITTLE_WORK = 10_000  # a mode is drawn again until it has taken this much
MAX_PER_MODE = 3
SHARES = (1, 1 / 4, 1 / 16)  # of the full size, tried in turn
MAX_ATTEMPTS = 6  # to get a case that has grown past the strategy's filters

# Hypothesis mixes literals from imported modules into its draws, and has no setting against it.
# A seed's cases would depend on the other units being drawn, and on where numgrade is installed.
providers._get_local_constants = Constants


class _Enough(BaseException):
    """Ends a search. Hypothesis lets it through, since it is not an Exception."""


def _search(
    cases: st.SearchStrategy[Any], seed: str, tries: int, visit: Callable[[Any], None]
) -> None:
    set_hypothesis_home_dir(cache_folder() / "hypothesis")  # rather than the current folder

    number = int.from_bytes(hashlib.sha256(seed.encode()).digest()[:16], "big")
    salt.set(number)

    @hypothesis.seed(number)
    @hypothesis.settings(
        max_examples=tries,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(cases)
    def search(case: Case) -> None:
        visit(case)

    with contextlib.suppress(_Enough):
        search()


def draw(spec: Spec, seed: str, count: int) -> list[Case]:
    """Up to `count` distinct cases."""
    cases: dict[bytes, Case] = {}
    # A search opens with its simplest cases, of which a small check must not be made up.
    wanted = count + WARM_UP * (count < 2 * WARM_UP)

    def keep(case: Case) -> None:
        case = spec.used(case)
        cases[codec.encode(case)] = case
        if len(cases) == wanted:
            raise _Enough

    try:
        if count:
            _search(spec.cases, f"{seed}/{spec.title}", 4 * wanted, keep)
    except Unsatisfiable:
        pass
    except AuthorError:
        raise
    except Exception as error:
        raise AuthorError(
            f'"{spec.title}": its strategy raised {type(error).__name__}: {error}'
        ) from None
    if len(cases) < min(count, MIN_DISTINCT):
        raise AuthorError(
            f'"{spec.title}": its strategy gives only degenerate cases ({len(cases)} distinct). '
            "Widen it, or list the cases as `examples=` and pass no strategy."
        )
    return list(cases.values())[-count:]


def count_for(spec: Spec, run: Callable[[Case], Any]) -> int:
    """How many small cases a check gets if its author names no number: more if they are cheap."""
    cases = draw(spec, "count", MIN_DISTINCT)
    try:
        work = sum(_work_of(run, case) for case in cases)
    except (Exception, _TooMuchWork):  # a failure is reported when the cases are prepared
        return USUAL_COUNT
    return CHEAP_COUNT if work <= CHEAP_WORK * len(cases) else USUAL_COUNT


def draw_large(
    spec: Spec, seed: str, run: Callable[[Case], Any], identical_rows: bool = False
) -> list[Case]:
    """A few cases of realistic size, or none if the check's strategy does not grow.

    `run` calls the reference on a case, and raises if it fails. The author never asked for these
    cases, so one that fails or takes too much work is made smaller or left out without a word.
    """
    cases: list[Case] = []
    modes: tuple[Mode, ...] = ("wide", "long", "tall")
    for mode in modes:
        spent = 0
        for repeat in range(MAX_PER_MODE):
            case, work = _affordable(spec, f"{seed}/{mode}/{repeat}", mode, run, identical_rows)
            if case is None:
                break
            cases.append(case)
            spent += work
            if spent > LITTLE_WORK or mode != "wide":
                break
    return cases


def _affordable(
    spec: Spec, seed: str, mode: Mode, run: Callable[[Case], Any], identical_rows: bool
) -> tuple[Case | None, int]:
    """The largest case of a mode that the reference manages, and the work that it takes."""
    for share in SHARES:
        try:
            case = _grown(spec, seed, Growth(mode, share, identical_rows))
            if case is None:
                break
            return case, _work_of(run, case)
        except (Exception, _TooMuchWork):
            continue
    return None, 0


def _grown(spec: Spec, seed: str, now: Growth) -> Case | None:
    """One random case in which something grew."""
    found: list[Case] = []
    attempts = 0

    @st.composite
    def attempt(draw: st.DrawFn) -> Case | None:
        nonlocal attempts
        if not draw(st.booleans()):  # a search opens with its simplest case, which is of no use
            return None
        attempts += 1
        if attempts > MAX_ATTEMPTS:
            raise _Enough
        now.grew = False
        return draw(spec.cases)

    def keep(case: Case | None) -> None:
        if case is not None and now.grew:
            found.append(spec.used(case))
            raise _Enough

    token = growth.set(now)
    try:
        _search(attempt(), f"{seed}/{spec.title}", MAX_ATTEMPTS, keep)
    finally:
        growth.reset(token)
    return found[0] if found else None


class _TooMuchWork(BaseException):
    """Stops the reference, which cannot catch it as an Exception."""


def _work_of(run: Callable[[Case], Any], case: Case) -> int:
    """Roughly how many steps plain loops would need for what the reference does with a case.

    A clock would give one seed different cases on different machines. So this counts the numbers
    passed in, the lines of the reference that run, and the numbers that each line allocates.
    Raises if that is too much, or if the result is not finite.
    """
    work, held = len(codec.encode(case)) // 8, 0

    def trace(frame: FrameType, event: str, argument: Any) -> Any:
        nonlocal work, held
        if frame.f_code.co_filename == "<case>" and frame.f_back:  # a function in the case
            work += CALLBACK_WORK if frame.f_back.f_code.co_filename != "<case>" else 0
        if frame.f_globals.get("__name__", "").partition(".")[0] != "reference":
            return None
        current, peak = tracemalloc.get_traced_memory()
        if event != "call":
            # Whole blocks only: Python's own small objects come and go unrepeatably.
            work += (peak - held) // 8192 * 1024
        if event == "line":
            work += LINE_WORK
        if work > MAX_WORK:
            raise _TooMuchWork
        held = current
        tracemalloc.reset_peak()
        return trace

    earlier = sys.gettrace()
    tracemalloc.start()
    sys.settrace(trace)
    try:
        result = run(case)
    finally:
        sys.settrace(earlier)
        tracemalloc.stop()
    if work > MAX_WORK:
        raise _TooMuchWork
    if not np.isfinite(own_numbers(result)).all():
        raise OverflowError
    return work
