"""Running Hypothesis: to draw a check's cases, and to shrink a failing one."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable

import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Unsatisfiable
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from ..errors import AuthorError
from ..files import cache_folder
from ..kinds.spec import Case, Spec
from ..values import codec
from .strategies import salt

MAX_SHRINK_CALLS = 50
MIN_DISTINCT = 3
WARM_UP = 10

# Hypothesis mixes literals from imported modules into its draws, and has no setting against it.
# A seed's cases would depend on the other units being drawn, and on where numgrade is installed.
providers._get_local_constants = Constants


class _Enough(BaseException):
    """Ends a search. Hypothesis lets it through, since it is not an Exception."""


class _Fails(Exception):
    pass


def _search(spec: Spec, seed: str, tries: int, visit: Callable[[Case], None]) -> None:
    set_hypothesis_home_dir(cache_folder() / "hypothesis")  # rather than the current folder

    number = int.from_bytes(hashlib.sha256(f"{seed}/{spec.title}".encode()).digest()[:16], "big")
    salt.set(number)

    @hypothesis.seed(number)
    @hypothesis.settings(
        max_examples=tries,
        phases=[Phase.generate, Phase.shrink],
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(spec.cases)
    def search(case: Case) -> None:
        visit(case)

    with contextlib.suppress(_Enough, _Fails):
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
            _search(spec, seed, 4 * wanted, keep)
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
