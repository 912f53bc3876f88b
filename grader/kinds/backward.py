"""`gradient` of a backward pass: it must fit the slopes of the student's own forward pass.

The forward pass gives an array. Its entries are weighted by a fixed upstream gradient and summed,
and the backward pass, given that upstream gradient, must be the gradient of the sum.
"""

from __future__ import annotations

import re
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ..errors import AuthorError
from ..sandbox.caller import Caller
from ..sandbox.calling import applied, is_autograd_function
from ..sandbox.exceptions import Raised
from ..sandbox.host import Session
from ..sandbox.protocol import Call, Reply
from ..values import tolerances
from ..values.codec import decode, encode
from ..values.compare import TINY, Expected, Margin, Part
from ..values.display import Variable, call_expression, definitions_in, typed
from ..values.functions import revived
from ..values.tree import MISFIT, as_array, leaves, walk
from ..values.types import adapter_name, mapped_floats, plain
from .spec import Case, Spec, for_the_bank, parameters_of, picked, reference_failed
from .stencil import OFFSETS, WEIGHTS, first_part, largest_error, stencil, step_for
from .trial import CaseResult, Evidence, StoredCase, Trial, Verdict, side_by_side, value_of

if TYPE_CHECKING:
    from .reference import Reference

UPSTREAM, CACHE = "upstream", "cache"
_CACHE_NAMES = re.compile("cache|ctx|context|saved|memo")
_ROUNDINGS = 16  # how many units in the last place a forward pass may be off


class Varied(Struct):
    """One argument with respect to which the gradient is taken."""

    name: str
    shape: tuple[int, ...]
    calls: list[Call]  # of the forward pass, at each point of the stencil
    part: Part  # where its gradient stands in the result of the backward pass
    allowance: float = 0.0


class BackwardCase(StoredCase):
    """One call of the forward pass, and what is fed back into it."""

    forward: Call
    upstream: bytes
    step: float
    varied: list[Varied]

    def slopes(self, varied: Varied, replies: list[Reply]) -> np.ndarray | None:
        """Of the weighted sum, as the forward pass shows them."""
        weights = np.asarray(plain(decode(self.upstream)), float)
        rows = []
        for reply in replies:
            output = as_array(first_part(value_of(reply.data)))
            if output is None or output.size != weights.size or output.dtype.kind in "cO":
                return None
            rows.append(output.ravel())
        if len(rows) != len(varied.calls):
            return None
        with np.errstate(all="ignore"):
            sums = (np.array(rows) @ weights.ravel()).reshape(-1, len(OFFSETS))
            return (sums @ WEIGHTS / self.step).reshape(varied.shape)


class BackwardTrial(Trial, kw_only=True):
    """Backward passes, each with the calls that measure the slopes of the forward pass."""

    cases: list[BackwardCase]
    backward: str  # the same as the forward pass, for a `torch.autograd.Function`
    # What is passed to it: UPSTREAM, CACHE, or the position of an argument of the forward pass.
    takes: list[str | int]
    keywords: list[str]

    @property
    def calls(self) -> list[Call]:
        return [call for case in self.cases for varied in case.varied for call in varied.calls]

    def judge(self, session: Session) -> Verdict:
        verdict, remaining = Verdict(self, []), session.collect()
        for case in self.cases:
            measured = []
            for varied in case.varied:
                measured.append(remaining[: len(varied.calls)])
                remaining = remaining[len(varied.calls) :]
            if not measured[0]:
                break
            failed = [reply for replies in measured for reply in replies if reply.fault]
            came = CaseResult(None, failed[-1]) if failed else self.run_backward(session, case)
            came.call = case.forward
            verdict.cases.append(came)
            if came.reply.fault:
                came.fits = self.all_wrong
                continue
            gradients, came.result = came.result, None
            for varied, replies in zip(case.varied, measured):
                pair = _paired(case.slopes(varied, replies), varied, gradients)
                share = largest_error(pair) / varied.allowance
                if share > 1:
                    came.fits, came.result = self.all_wrong, (case.varied.index(varied), pair)
                    break
                verdict.used = max(verdict.used, share)
        return verdict

    def run_backward(self, session: Session, case: BackwardCase) -> CaseResult:
        """Its result is what the backward pass gave, as plain data."""
        came = CaseResult(None, Reply())

        def note(call: Call, reply: Reply) -> None:
            came.transcript = [*came.transcript, call]
            came.reply = Reply(reply.data, None, came.reply.printed or reply.printed)

        caller = Caller(session, set(), observe=note)
        arguments, upstream = revived(decode(case.forward.arguments)), decode(case.upstream)
        try:
            if self.backward == case.forward.function:
                came.result = _through_autograd(caller.graded(self.backward), arguments, upstream)
                return came
            given: dict[Any, Any] = dict(enumerate(revived(decode(case.forward.arguments))))
            given[UPSTREAM] = upstream
            if CACHE in self.takes:
                forward = caller.graded(case.forward.function)
                returned = applied(forward, arguments, case.forward.keywords)
                has_cache = isinstance(returned, (tuple, list)) and len(returned) > 1
                given[CACHE] = returned[-1] if has_cache else None
            applied(caller.graded(self.backward), [given[key] for key in self.takes], self.keywords)
            came.result = value_of(came.reply.data)
        except Raised as error:
            came.reply.fault = error.fault
        return came

    def call_text(self, case: CaseResult) -> str:
        stored = next(each for each in self.cases if each.forward is case.call)
        name, arguments = stored.forward.function, decode(stored.forward.arguments)
        upstream, lines = typed(decode(stored.upstream)), definitions_in(arguments)
        if self.backward == name:
            inputs = "".join(f"    {typed(_tracked(each))},\n" for each in arguments)
            lines.append(f"inputs = [\n{inputs}]")
            return "\n".join([*lines, f"{name}.apply(*inputs).backward({upstream})"])
        forward = call_expression(name, arguments, keywords=stored.forward.keywords)
        lines.append(f"out, cache = {forward}" if CACHE in self.takes else forward)
        given: dict[Any, Any] = dict(enumerate(arguments))
        given |= {UPSTREAM: decode(stored.upstream), CACHE: Variable(CACHE)}
        taken = [given[key] for key in self.takes]
        return "\n".join([*lines, call_expression(self.backward, taken, keywords=self.keywords)])

    def contrast(self, index: int, case: CaseResult) -> Evidence:
        position, pair = case.result
        varied, forward = self.cases[index].varied[position], self.cases[index].forward.function
        subject = f"Its gradient with respect to {varied.name}"
        if pair is None:
            return Evidence(f"{subject}, or the result of {forward}, lacks the documented shape.")
        measured = Expected.of(pair[0], [Margin(varied.allowance)])
        evidence = side_by_side(measured, CaseResult(None, Reply(), pair[1]), self.parts)
        own = f"{forward}.forward" if forward == self.backward else forward
        evidence.summary = (
            f"{subject} does not fit your own {own}. The expected slopes below were measured by "
            f"calling {own} at nearby points."
        )
        return evidence


class BackwardSpec(Spec, kw_only=True):
    """A check of a backward pass against the slopes of a forward pass."""

    of: Any
    wrt: Any

    def used(self, case: Case) -> Case:
        return for_the_bank(picked(self.of, case, self.title))

    def prepare(self, cases: list[Case], reference: Reference) -> Trial:
        takes, keywords = self._takes(list(cases[0]))
        trial = BackwardTrial(cases=[], backward=self.function, takes=takes, keywords=keywords)
        prepared = [self._at(case, trial, reference) for case in cases]
        trial.cases = [case for case in prepared if case]
        if 2 * len(trial.cases) < len(cases):
            raise AuthorError(
                f'"{self.title}": the reference\'s {self.function} does not fit the slopes of its '
                f"{self.of.__name__}, or most cases are too near a kink. `wrt=` names the "
                f"arguments that have a gradient.\n{self._forward().shown(cases[0])}"
            )
        return trial

    def _forward(self) -> Spec:
        return Spec(target=self.of, cases=None, title=self.title, kind="values", count=0)

    def _takes(self, names: list[str]) -> tuple[list[str | int], list[str]]:
        if self.target is self.of:
            return [], []
        takes: list[str | int] = []
        parameters = parameters_of(self.target)
        wanted = [p for p in parameters.values() if p.name in names or p.default is p.empty]
        for parameter in wanted:
            if parameter.name in names:
                takes.append(names.index(parameter.name))
            elif UPSTREAM in takes or _CACHE_NAMES.search(parameter.name):
                takes.append(CACHE)
            else:
                takes.append(UPSTREAM)
        if takes.count(CACHE) > 1:
            raise AuthorError(
                f'"{self.title}": {self.function} may take an upstream gradient, a cache and the '
                f"arguments of {self.of.__name__}, but its parameters are {', '.join(parameters)}."
            )
        return takes, [p.name for p in wanted if p.kind is p.KEYWORD_ONLY]

    def _at(self, case: Case, trial: BackwardTrial, reference: Reference) -> BackwardCase | None:
        """None if the reference itself does not fit here, as at a kink."""
        forward = replace(self._forward().call(case), changes=[])
        output = first_part(self._forward().run_reference(case, reference))
        if not isinstance(plain(output), (np.ndarray, np.floating, float)):
            raise AuthorError(f'"{self.title}": {self.of.__name__} must return an array first.')
        numbers = np.random.default_rng(zlib.crc32(forward.arguments))
        weights = numbers.choice([-2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2], np.shape(plain(output)))
        if UPSTREAM not in trial.takes and self.target is not self.of:
            weights = np.ones_like(weights)
        upstream = mapped_floats(_untracked(output), lambda _: weights)
        arrays = {name: np.asarray(plain(v)) for name, v in case.items() if _has_gradient(v)}
        stored = BackwardCase([], forward, encode(upstream), step_for(arrays.values()), [])
        came = trial.run_backward(reference.session(), stored)
        if came.reply.fault:
            raise reference_failed(self.title, came.reply.fault, self._forward().shown(case))
        paths = [leaf.path for leaf in leaves(came.result) if leaf.is_numeric]
        named = [self.wrt] if isinstance(self.wrt, str) else self.wrt
        if not set(named or ()) <= arrays.keys():
            raise AuthorError(f'"{self.title}": `wrt` must name arrays among {", ".join(arrays)}.')
        # Rounding in the forward pass is magnified by the small step.
        precision = tolerances.precision_of(*arrays.values())
        size = max(leaves(output)[0].size, 1) * float(np.linalg.norm(weights))
        noise = _ROUNDINGS * max(np.finfo(array.dtype).eps for array in arrays.values()) * size
        for name in named or arrays:
            calls = stencil(forward, list(case).index(name), stored.step)
            session = reference.session()
            session.submit(calls)
            varied = Varied(name, arrays[name].shape, calls, Part(name))
            slopes = stored.slopes(varied, session.collect())
            options = [replace(varied, part=Part(name, path)) for path in paths]
            errors = [largest_error(_paired(slopes, option, came.result)) for option in options]
            scale = 1.0 if slopes is None else float(np.abs(slopes).max(initial=1))
            slack = float(noise / stored.step + precision.claims * scale)
            if min(errors, default=np.inf) <= 1e-3 * scale + slack:
                best = options[int(np.argmin(errors))]
                best.allowance = tolerances.STENCIL_MARGIN * min(errors) + slack + TINY
                paths.remove(best.part.path)
                stored.varied.append(best)
            elif named:
                return None
        # A gradient that fits no argument shows a kink, and must not go unchecked in silence.
        return stored if stored.varied and (named or not paths) else None


def is_backward_pass(function: Any, of: Any) -> bool:
    """Whether it takes an upstream gradient or a cache, going by the names of its parameters."""
    if is_autograd_function(function):
        return True
    own = parameters_of(function).keys() - parameters_of(of).keys()
    upstream = r"d_?(out(put)?|y|z|a|h|loss)\w*|d[A-Z]\w*|(grad|upstream|delta|dl_d)\w*|\w+_grad|g"
    return any(_CACHE_NAMES.search(name) or re.fullmatch(upstream, name) for name in own)


def _has_gradient(value: Any) -> bool:
    value = plain(value)
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def _tracked(value: Any) -> Any:
    is_tensor = adapter_name(value) == "tensor" and _has_gradient(value)
    return value.requires_grad_() if is_tensor else value


def _untracked(value: Any) -> Any:
    return value.detach() if adapter_name(value) == "tensor" else value


def _through_autograd(function: Any, arguments: list[Any], upstream: Any) -> tuple[Any, ...]:
    output = first_part(function(*map(_tracked, arguments)))
    if adapter_name(output) == "tensor" and output.requires_grad and output.shape == upstream.shape:
        (output * upstream).sum().backward()
    return tuple(each.grad if adapter_name(each) == "tensor" else None for each in arguments)


def _paired(
    slopes: np.ndarray | None, varied: Varied, gradients: Any
) -> tuple[np.ndarray, np.ndarray] | None:
    """The slopes that the forward pass shows, and those that the backward pass claims."""
    claimed = next(walk(np.zeros(varied.shape), varied.part.within(gradients))).given
    if slopes is None or claimed is MISFIT or claimed.dtype.kind in "cO":
        return None
    return slopes, claimed
