"""`gradient` and `jacobian`: a derivative must fit the slopes of the student's own function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from ..errors import AuthorError
from ..sandbox.calling import is_autograd_function
from ..sandbox.host import Session
from ..sandbox.protocol import Call, Reply
from ..values import tolerances
from ..values.compare import TINY, Expected, Margin, Part
from ..values.tree import MISFIT, as_array, leaves, walk
from ..values.types import plain
from .backward import BackwardSpec, is_backward_pass
from .compare import CompareSpec
from .spec import Case, Category, Names, Spec
from .stencil import OFFSETS, WEIGHTS, first_part, largest_error, stencil, step_for, with_argument
from .trial import CaseResult, Evidence, StoredCase, Trial, Verdict, side_by_side, value_of

if TYPE_CHECKING:
    from .reference import Reference
    from .spec import Cases


def gradient(
    function: Any,
    of: Any,
    cases: Cases | None = None,
    *,
    wrt: Names | None = None,
    title: str = "",
    kind: Category = "property",
    count: int = 8,
    examples: Sequence[Case] = (),
    seconds: float | None = None,
    hidden_only: bool = False,
    points: float | None = None,
) -> Spec:
    """`function` must agree with finite differences of the student's own scalar `of`.

    Example: `gradient(loss_gradient, loss, regression_problems())`. The derivative is with respect
    to the first argument, or those that `wrt` names. If `function` returns several gradients, such
    as `(dW, db)`, each is matched to its argument.

    `function` may be a backward pass, as in `gradient(dense_backward, dense_forward, batches)`. It
    is then given an upstream gradient and the cache that the student's own forward pass returned.
    A `torch.autograd.Function` is its own forward pass: `gradient(Swish, batches)`.
    """
    if cases is None and is_autograd_function(function):
        of, cases = function, of
    if cases is None:
        raise AuthorError("`gradient` needs a function, what it is the gradient of, and cases.")
    if is_backward_pass(function, of):
        return BackwardSpec.stated(
            locals(), f"gives the gradients of {'its forward' if of is function else of.__name__}"
        )
    return DerivativeSpec.stated(locals(), f"is the gradient of {of.__name__}")


def jacobian(
    function: Any,
    of: Any,
    cases: Cases,
    *,
    wrt: Names | None = None,
    title: str = "",
    kind: Category = "property",
    count: int = 8,
    examples: Sequence[Case] = (),
    seconds: float | None = None,
    hidden_only: bool = False,
    points: float | None = None,
) -> Spec:
    """As `gradient`, for an `of` that returns a vector.

    Example: `jacobian(loss_hessian, loss_gradient, regression_problems())`.
    """
    return DerivativeSpec.stated(locals(), f"is the Jacobian of {of.__name__}")


class DerivativeCase(StoredCase):
    """One point, and one argument with respect to which the derivative is taken."""

    calls: list[Call]  # of the derivative, and then of the function at each point of the stencil
    argument: int  # the position of the one that is varied, among the derivative's
    its_argument: int  # and among the function's
    step: float
    shape: tuple[int, ...]
    part: Part  # where the derivative stands in the result
    allowance: float = 0.0

    def both_ways(self, replies: list[Reply]) -> tuple[np.ndarray, np.ndarray] | None:
        """The slopes that the function shows, and those that the derivative claims."""
        claimed = next(
            walk(np.zeros(self.shape), self.part.within(value_of(replies[0].data)))
        ).given
        heights = as_array([first_part(value_of(reply.data)) for reply in replies[1:]])
        if claimed is MISFIT or heights is None or heights.size != len(OFFSETS) * claimed.size:
            return None
        if heights.dtype.kind in "cO" or claimed.dtype.kind in "cO":
            return None
        by_coordinate = heights.reshape(len(heights) // len(OFFSETS), len(OFFSETS), -1)
        with np.errstate(all="ignore"):
            slopes = (WEIGHTS @ by_coordinate).T / self.step
        return slopes.reshape(self.shape), claimed

    def moved(self, point: np.ndarray) -> DerivativeCase:
        """This case at another point. With no reference there, the allowance is generous."""
        own, other = self.calls[:2]
        calls = [with_argument(own, self.argument, point)]
        calls += stencil(
            with_argument(other, self.its_argument, point), self.its_argument, self.step
        )
        return replace(self, calls=calls, allowance=max(tolerances.NEAR, self.allowance))


class DerivativeTrial(Trial, kw_only=True):
    """Derivatives, each with the calls that measure the slopes of the student's function."""

    cases: list[DerivativeCase]
    of: str

    @property
    def calls(self) -> list[Call]:
        return [call for case in self.cases for call in case.calls]

    def judge(self, session: Session) -> Verdict:
        verdict, remaining = Verdict(self, []), session.collect()
        for case in self.cases:
            replies, remaining = remaining[: len(case.calls)], remaining[len(case.calls) :]
            if not replies:
                break
            failed = [reply for reply in replies if reply.fault]
            came = CaseResult(case.calls[0], failed[-1] if failed else replies[0])
            came.result = None if failed else case.both_ways(replies)
            share = largest_error(came.result) / case.allowance
            verdict.used = max(verdict.used, share)
            if share > 1:
                came.fits = self.all_wrong
            verdict.cases.append(came)
        return verdict

    def contrast(self, index: int, case: CaseResult) -> Evidence:
        if case.result is None:
            return Evidence(f"Its result, or that of {self.of}, lacks the documented shape.")
        slopes, claimed = case.result
        measured = Expected.of(slopes, [Margin(self.cases[index].allowance)])
        evidence = side_by_side(measured, CaseResult(None, Reply(), claimed), self.parts)
        name = self.cases[index].part.name
        subject = f"Its derivative with respect to {name}" if name else "It"
        evidence.summary = (
            f"{subject} is not the derivative of your own {self.of}. The expected slopes below "
            f"were measured by calling {self.of} at nearby points."
        )
        return evidence


class DerivativeSpec(Spec, kw_only=True):
    """A check of one function against the slopes of another."""

    of: Any
    wrt: Names | None

    def prepare(self, cases: list[Case], reference: Reference) -> Trial:
        stored = [item for case in cases for item in self._at(case, reference)]
        if not stored:
            raise AuthorError(f'"{self.title}": every case is too near a threshold.')
        return DerivativeTrial(cases=stored, of=self.of.__name__)

    def _at(self, case: Case, reference: Reference) -> Iterator[DerivativeCase]:
        own = CompareSpec(target=self.target, cases=None, title=self.title, kind="values", count=0)
        other = replace(own, target=self.of)
        inner = other.used(case)
        result, slope_slack = _with_slack(own, case, reference)
        _, height_slack = _with_slack(other, inner, reference)
        if slope_slack is None or height_slack is None:
            return
        pieces = _pieces(result)
        arrays = {name: plain(value) for name, value in case.items() if _is_variable(value)}
        step, found = step_for(arrays.values()), False
        for name in self._varied(case, [name for name in arrays if name in inner], len(pieces) > 1):
            position = list(inner).index(name)
            calls = [self.call(case), *stencil(other.call(inner), position, step)]
            session = reference.session()
            session.submit(calls)
            replies = session.collect()
            options = [
                DerivativeCase(
                    [],
                    calls,
                    list(case).index(name),
                    position,
                    step,
                    shape,
                    Part(name if path else "", path),
                )
                for path, shape in pieces.items()
            ]
            best = min(options, key=lambda option: largest_error(option.both_ways(replies)))
            error = largest_error(best.both_ways(replies))
            # Whatever passes the values checks of both functions passes this one.
            inherited = slope_slack + 2 * height_slack / step
            if error <= 1e-3 * max(leaves(best.part.within(result))[0].size, 1) + inherited:
                best.allowance = tolerances.STENCIL_MARGIN * error + inherited + TINY
                found = True
                yield best
            elif self.wrt or len(pieces) == 1:
                found = False
                break
        if not found:
            raise AuthorError(
                f'"{self.title}": the reference\'s {self.function} is not the derivative of its '
                f"{self.of.__name__}, or this case is too near a kink.\n{self.shown(case)}"
            )

    def _varied(self, case: Case, arrays: list[str], has_several: bool) -> list[str]:
        if self.wrt is None and has_several:
            return arrays
        wrt = self.wrt or next(iter(case))
        names = [wrt] if isinstance(wrt, str) else list(wrt)
        if not set(names) <= set(arrays):
            raise AuthorError(f'"{self.title}": `wrt` must name an array among {", ".join(case)}.')
        return names


def _is_variable(value: Any) -> bool:
    return isinstance(plain(value), (np.ndarray, float))


def _pieces(result: Any) -> dict[tuple[Any, ...], tuple[int, ...]]:
    """The shape of each array in a result, by its path."""
    return {leaf.path: leaf.expected.shape for leaf in leaves(result) if leaf.is_numeric}


def _with_slack(spec: CompareSpec, case: Case, reference: Reference) -> tuple[Any, float | None]:
    """The reference's result, and how far from it a values check lets a student be."""
    result = spec.run_reference(case, reference)
    margins = spec.margins([case], [result], reference)[0]
    if margins is None:
        return result, None
    # One case has no typical size, so a small result is given the allowance of a result of 1.
    precision = tolerances.precision_of(
        *(leaf.expected for leaf in leaves(case) if leaf.is_numeric)
    )
    return result, max(precision.values, *(margin.allowance for margin in margins))
