"""The words a student reads: what happened, where, and on which call."""

from __future__ import annotations

import textwrap

from ..bank import Function
from ..config import Limits
from ..kinds.trial import Breach, Evidence
from ..sandbox.protocol import Fault, Frame
from ..text import listed, printable
from ..upload.matching import Upload
from ..upload.sources import place
from .patterns import Finding

GRADER_FAULT = (
    "The grader failed here; this is not a problem with your code. Please tell the course staff."
)
_INDENT = "    "


class Feedback:
    def __init__(self, upload: Upload, limits: Limits) -> None:
        self.upload, self.limits = upload, limits

    def failure(self, evidence: Evidence, finding: Finding | None) -> str:
        """A sentence or two, and under them the failing call."""
        fault = evidence.fault
        summary = self.sentence(fault) if fault else evidence.summary
        opening = [finding.hint, *[summary] * bool(fault)] if finding else [summary]
        blocks = [evidence.call, *(_labelled(*pair) for pair in evidence.values)]
        if fault:
            blocks = [] if fault.kind in ("syntax", "deadline") else blocks
            blocks += ["", *map(self._frame, fault.frames[-6:])] if fault.frames else []
        if evidence.printed:
            blocks += ["", _labelled("printed", evidence.printed[:700].rstrip())]
        details = textwrap.indent("\n".join(blocks).strip("\n"), _INDENT)
        return printable(f"{' '.join(opening)}\n\n{details}".rstrip())

    def unwritten(self, function: str, fault: Fault) -> str:
        if fault.types:
            return f"Not written yet: {function} still raises NotImplementedError."
        return printable(f"Not graded: {fault.message[:300]}" + "." * (fault.message[-1:] != "?"))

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
        said += "." * (said[-1] not in ".?")
        return printable(f"{where} {said} That part was skipped and the rest was graded.")

    def sentence(self, fault: Fault) -> str:
        message = fault.message[:500]
        raised = "".join(fault.types[:1])[:60] or "an exception"
        spent = f" ({message})" if message else ""
        return {
            "exception": f"It raised {raised}{': ' if message else '.'}{message}",
            "unwritten": "It reached code that is not written yet.",
            "syntax": f"It has a syntax error: {message}.",
            "policy": f"It cannot be graded: {message}.",
            "exit": "It called sys.exit(). Return a value instead.",
            "input": "It waited for input(), and nobody is there to type.",
            "memory": f"It ran out of memory: the limit is {self.limits.memory_mb} MB.",
            "recursion": "It recursed too deeply: does it call itself without end?",
            "huge": f"Its result cannot be checked: {message}.",
            "timeout": f"It ran out of time{spent}. Is there a loop that never ends?",
            "sleep": "It ran out of time while sleeping or waiting for something.",
            "crash": f"{message[:1].upper()}{message[1:]}.",
            "garbled": "It wrote to the grader's own connection, so its result could not be read.",
            "opaque": f"{message}, where plain numbers, arrays or text are expected.",
            "halted": f"It calls {message}, which hangs or crashes.",
            "deadline": "The time for the whole submission ran out before this check ended.",
        }[fault.kind]

    def _place(self, frame: Frame) -> str:
        return place(frame.file[:200], self._source(frame), frame.line)

    def _source(self, frame: Frame) -> str:
        return self.upload.files.get(frame.file, b"")[: 1 << 22].decode(errors="replace")

    def _frame(self, frame: Frame) -> str:
        inside = f", in {frame.function[:60]}" if frame.function[:1] not in ("", "<") else ""
        code = self._source(frame).split("\n")[max(frame.line - 1, 0) : max(frame.line, 0)]
        return "\n".join([self._place(frame) + inside, *(_INDENT + c.strip()[:200] for c in code)])


def broken_convention(function: Function, breach: Breach) -> Finding:
    if breach.changed is None:
        return Finding("wrong-shape", f"The values are right, but it returns {breach.shape}.")
    name = dict(enumerate(function.parameters)).get(breach.changed, "an argument")
    return Finding(
        "changes-argument",
        f"It changes the caller's {name}. Assigning into an array, or using -= or += on it, alters "
        "the original: work on a copy.",
    )


def excused(functions: list[str]) -> str:
    return (
        f"Correct, given a correct {listed(functions)}. It fails with yours, and that is "
        "charged there, not here."
    )


def blocked(functions: list[str]) -> str:
    return f"Waiting for {listed(functions)}, which the check also runs. Fix that first."


def _labelled(label: str, text: str) -> str:
    return f"{label:<10}" + text.replace("\n", "\n" + " " * 10)
