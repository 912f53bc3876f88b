"""The words a student reads: what happened, where, and on which call."""

from __future__ import annotations

import sys
import textwrap
from typing import TYPE_CHECKING, NamedTuple

from ..bank import Function
from ..config import Limits
from ..kinds.trial import Breach, Evidence
from ..result import Location
from ..sandbox.protocol import Fault, Frame
from ..text import listed, printable
from ..upload.matching import Upload
from ..upload.sources import location, place

if TYPE_CHECKING:
    from .repair import Repair, Spot, Suspicion

GRADER_FAULT = (
    "The grader failed here; this is not a problem with your code. Please tell the course staff."
)
_INDENT = "    "
_SEARCHED_CHARACTERS = 100_000
_WIDTH = 90


class Finding(NamedTuple):
    """A named mistake. Its id is stable, so that a class's mistakes can be counted."""

    id: str
    hint: str


class Feedback:
    """Makes prose of faults and evidence, quoting the lines of one upload."""

    def __init__(self, upload: Upload, limits: Limits) -> None:
        self.upload, self.limits = upload, limits

    def failure(self, evidence: Evidence, finding: Finding | None) -> str:
        """A sentence or two, and under them the failing call."""
        return f"{self.headline(evidence, finding)}\n\n{self.details(evidence)}".rstrip()

    def headline(self, evidence: Evidence, finding: Finding | None) -> str:
        sentences = [finding.hint] if finding else []
        if evidence.fault:
            sentences.append(_as_sentence(self.sentence(evidence.fault)))
            sentences += self._python_needed(evidence.fault)
        elif not finding:
            sentences.append(evidence.summary)
        return printable(" ".join(sentences))

    def details(self, evidence: Evidence) -> str:
        fault = evidence.fault
        blocks = [evidence.call, *(_labelled(*pair) for pair in evidence.values)]
        if fault and fault.kind in ("syntax", "deadline"):
            blocks = []
        if fault and fault.frames:
            blocks += ["", *map(self._frame, fault.frames[-6:])]
        if evidence.printed:
            blocks += ["", _labelled("printed", evidence.printed[:700].rstrip())]
        return printable(textwrap.indent("\n".join(blocks).strip("\n"), _INDENT))

    def other_cause(self, edge: str, evidence: Evidence) -> str:
        opening = f"There is a second problem when {edge}. {self.headline(evidence, None)}"
        return f"{textwrap.fill(opening, _WIDTH)}\n\n{self.details(evidence)}"

    def unwritten(self, function: str, fault: Fault) -> str:
        if reason := self.upload.misplaced.get(function):
            return printable(_as_sentence(f"Not graded: {reason}"))
        if fault.types:
            return f"Not written yet: {function} still raises NotImplementedError."
        return printable(_as_sentence(f"Not graded: {fault.message[:300]}"))

    def top_level(self, fault: Fault) -> str:
        """A notice about a statement that was left out when its file was imported."""
        if fault.kind == "unwritten" and not fault.frames:  # a misspelt name
            return printable(fault.message[:300])
        where = self._place(fault.frames[0]) if fault.frames else "Your code"
        said = self.sentence(fault).removeprefix("It ")
        if fault.kind == "syntax":
            said = f"has a syntax error ({fault.message[:300]})."
        elif fault.kind == "policy":
            said = f"failed: {fault.message[:300]}."
        skipped = "That part was skipped and the rest was graded."
        return printable(
            " ".join([where, _as_sentence(said), *self._python_needed(fault), skipped])
        )

    def _python_needed(self, fault: Fault) -> list[str]:
        """Says so if the line that failed is one that a newer Python accepts."""
        from ..upload.versions import newer_than

        running = "{}.{}".format(*sys.version_info)
        for frame in fault.frames[-1:] if fault.kind in ("syntax", "exception", "policy") else ():
            for newer in newer_than(running, self._source(frame)[:_SEARCHED_CHARACTERS]):
                if newer.line == frame.line:
                    return [f"{newer.need}, and this was graded with Python {running}."]
        return []

    def sentence(self, fault: Fault) -> str:
        message = fault.message[:500]
        raised = "".join(fault.types[:1])[:60] or "an exception"
        spent = f" ({message})" if message else ""
        return {
            "exception": f"It raised {raised}{': ' if message else '.'}{message}",
            "unwritten": "It reached code that is not written yet.",
            "syntax": f"It has a syntax error: {message}.",
            "policy": f"It cannot be graded: {message}.",
            "rule": f"It breaks a rule of this exercise: {message}.",
            "exit": "It called sys.exit(). Return a value instead.",
            "input": "It waited for input(), and nobody is there to type.",
            "memory": f"It ran out of memory: the limit is {self.limits.memory_mb} MB.",
            "recursion": "It recursed too deeply: does it call itself without end?",
            "huge": f"Its result cannot be checked: {message}.",
            "timeout": f"It ran out of time{spent}. It is too slow, or a loop never ends.",
            "sleep": "It ran out of time while sleeping or waiting for something.",
            "crash": f"{message[:1].upper()}{message[1:]}.",
            "garbled": "It wrote to the grader's own connection, so its result could not be read.",
            "opaque": f"{message}, where plain numbers, arrays or text are expected.",
            "halted": f"It calls {message}, which hangs or crashes.",
            "deadline": "The time for the whole submission ran out before this check ended.",
        }[fault.kind]

    def location(self, file: str, line: int) -> Location | None:
        """None for a place that is not in the upload, which a worker is free to name."""
        source = self._source(Frame(file, line))
        return (
            location(file, source, line) if 0 < line <= source.count("\n") + 1 and source else None
        )

    def repair(self, function: str, repair: Repair, with_fix: bool) -> str:
        """The faulty code underlined, and what the search has shown about it."""
        if repair.is_one_change:
            changes = "One small change there makes"
        elif len(repair.spots) == 1:
            changes = "A few small changes in that line make"
        else:
            changes = "Small changes in these lines make"
        claim = f"{changes} {function} right on every public case"
        if repair.provisos.still_failing:
            titles = listed([f'"{title}"' for title in repair.provisos.still_failing])
            claim += f", apart from those of {titles}"
        if repair.provisos.stood_in:
            claim += f", given a correct {listed(repair.provisos.stood_in)}"
        sentences = [f"{claim}."]
        if repair.provisos.breaks_convention:
            sentences.append("It would still return another shape, or change one of its arguments.")
        if repair.other_lines:
            places = (self._place(Frame(spot.file, spot.line)) for spot in repair.other_lines)
            sentences.append(f"A change would also do it in {', or in '.join(places)}.")
        blocks = [*map(self._underlined, repair.spots), textwrap.fill(" ".join(sentences), _WIDTH)]
        if with_fix:
            blocks.append(f"The change:\n{textwrap.indent(repair.fix.diff, _INDENT)}")
        return printable("\n".join(blocks))

    def suspicion(self, suspicion: Suspicion) -> str:
        """The doubtful code underlined, with no more certainty than the evidence gives."""
        if suspicion.overflows:
            sentences = ["On a failing case, this turns finite numbers into NaN or infinity."]
        else:
            where = "this line" if len(suspicion.spots) == 1 else "one of these lines"
            sentences = [
                f"No small repair was found. A fault is most likely in {where}, or in a step "
                "that is missing nearby."
            ]
        if names := suspicion.landmarks[-3:]:
            verb = "holds" if len(names) == 1 else "hold"
            sentences.append(
                f"On a failing case, your {listed(names)} {verb} numbers that the reference "
                "solution computes too."
            )
        blocks = map(self._underlined, suspicion.spots)
        return printable("\n".join([*blocks, textwrap.fill(" ".join(sentences), _WIDTH)]))

    def _underlined(self, spot: Spot) -> str:
        frame = Frame(spot.file, spot.line)
        line, (start, end) = self._source(frame).split("\n")[spot.line - 1], spot.columns
        before, marked, after = (
            printable(piece.replace("\t", " "), 200)
            for piece in (line[:start].lstrip()[-200:], line[start:end], line[end:].rstrip())
        )
        advice = f", and check {spot.kind}" if spot.kind else ""
        return (
            f"Look at {self._place(frame)}{advice}:\n"
            f"{_INDENT}{before}{marked}{after}\n"
            f"{_INDENT}{' ' * len(before)}{'^' * len(marked)}"
        )

    def _place(self, frame: Frame) -> str:
        return place(frame.file[:200], self._source(frame), frame.line)

    def _source(self, frame: Frame) -> str:
        return self.upload.files.get(frame.file, b"")[: 1 << 22].decode(errors="replace")

    def _frame(self, frame: Frame) -> str:
        inside = f", in {frame.function[:60]}" if frame.function[:1] not in ("", "<") else ""
        code = self._source(frame).split("\n")[max(frame.line - 1, 0) : max(frame.line, 0)]
        return "\n".join([self._place(frame) + inside, *(_INDENT + c.strip()[:200] for c in code)])


def breach(function: Function, breach: Breach) -> Finding:
    if breach.changed is None:
        return Finding("wrong-shape", f"The values are right, but {breach.shape}.")
    name = dict(enumerate(function.parameters)).get(breach.changed, "an argument")
    return Finding(
        "changes-argument",
        f"It changes the caller's {name}. Assigning into it, or using -= or += on it, alters "
        "the original: work on a copy.",
    )


def excused(functions: list[str]) -> str:
    return (
        f"Correct, given a correct {listed(functions)}. It fails with yours, and that is "
        "charged there, not here."
    )


def blocked(functions: list[str]) -> str:
    return f"Waiting for {listed(functions)}, which the check also runs. Fix that first."


def charged_once(dearest: str) -> str:
    return (
        f"It fails too, but one small change cures both it and {dearest}. That bug is charged "
        "there, not here."
    )


def after_repair(dearest: str) -> str:
    return f"This is what remains once the bug that is charged to {dearest} is mended."


def stood_in(functions: list[str]) -> str:
    return f"For this result, a correct {listed(functions)} stood in for yours."


def own_cache(functions: list[str]) -> str:
    return (
        f"Your {listed(functions)} fails too. Its other results were put right for this check, but "
        "its cache is your own, so the cause may lie there."
    )


def calls_failing(functions: list[str]) -> str:
    return f"It also calls your {listed(functions)}, which fails too, so the cause may lie there."


def see(row: str, was_run: bool) -> str:
    opening = "This fails too" if was_run else "This is not run while an earlier check fails"
    return f'{opening}. Start with the message under "{row}".'


def parts_earn(parts: list[str]) -> str:
    return f"You keep the share of the points that belongs to {listed(parts)}."


def only_at_edges(parts: list[str], edges: list[str], share: float) -> str:
    subject = f"Your {listed(parts)}" if parts else "It"
    verb, whose = ("are", "their") if len(parts) > 1 else ("is", "its")
    return (
        f"{subject} {verb} right on all ordinary inputs, and wrong only when {' or '.join(edges)}. "
        f"That costs {1 - share:.0%} of {whose} points."
    )


def too_slow(share: float) -> str:
    return f"It runs out of time only on a large input. That costs {1 - share:.0%} of its points."


def imprecise(parts: list[str], share: float) -> str:
    points = f"the points for {listed(parts)}" if parts else "the points"
    return f"Being this close, but not within the tolerance, costs {1 - share:.0%} of {points}."


def memorized(function: str, fault: Fault | None) -> str:
    if fault and fault.kind == "deadline":
        return (
            f"The time for the whole submission ran out before {function} could be tried on inputs "
            "that are not in the handout. Mend the functions that ran out of time."
        )
    return (
        f"{function} passes the cases in the handout, but fails on at least half of some fresh "
        "cases of the same kind, so it earns nothing. It has to compute its result from its "
        "arguments."
    )


def _as_sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def _labelled(label: str, text: str) -> str:
    return f"{label:<10}" + text.replace("\n", "\n" + " " * 10)
