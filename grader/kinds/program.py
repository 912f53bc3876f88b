"""A script's output files, compared as tables of numbers."""

from __future__ import annotations

import io
import shlex
from typing import Any

import numpy as np

from ..sandbox.protocol import Reply
from ..text import listed
from ..values import codec
from ..values.tree import value_of
from .compare import Comparison
from .trial import Evidence, Verdict

MAX_COLUMNS = 2_000
_LINES_SHOWN = 12


def parse_table(text: str) -> dict[str, Any] | str:
    """The numbers of a file and, apart, its words; or why it is not a table."""
    import pandas as pd

    fields = [len(line.split()) for line in text.rstrip().splitlines()]
    if not fields:
        return "is empty"
    odd = next((line for line, count in enumerate(fields) if count != fields[0]), None)
    if odd is not None:
        return f"has {fields[odd]} columns in line {odd + 1} but {fields[0]} in line 1"
    if fields[0] > MAX_COLUMNS:
        return f"has more than {MAX_COLUMNS} columns"
    try:
        table = pd.read_csv(
            io.StringIO(text), sep=r"\s+", header=None, dtype=str, na_filter=False, quoting=3
        )
    except ValueError:
        return "is not a table"
    cells = table.to_numpy(dtype=object)
    values = pd.to_numeric(cells.ravel(), errors="coerce").astype(float).reshape(cells.shape)
    is_word = ~np.isfinite(values)
    words = {(int(row), int(column)): cells[row, column] for row, column in np.argwhere(is_word)}
    return {"numbers": np.where(is_word, 0, values), "words": words}


def parse_files(files: Any) -> Any:
    if not isinstance(files, dict) or len(files) > 100:
        return None
    return {
        name: parse_table(text) if isinstance(text, str) else "was not written"
        for name, text in files.items()
    }


class Program(Comparison, kw_only=True):
    def result_in(self, reply: Reply) -> Any:
        return parse_files(value_of(reply))

    def call_of(self, verdict: Verdict, case: int) -> str:
        script, arguments, inputs, _ = codec.decode(self.calls[case].arguments)
        lines = [shlex.join(["python", script, *arguments])]
        for name, text in inputs.items():
            content = text.splitlines()
            more = [f"... ({len(content)} lines in all)"] * (len(content) > _LINES_SHOWN)
            lines += [
                f"# {name}:",
                *(f"#   {line[:200]}" for line in content[:_LINES_SHOWN] + more),
            ]
        return "\n".join(lines)

    def contrast(self, verdict: Verdict, case: int, evidence: Evidence) -> None:
        tables = self.result_in(verdict.outputs[case]) or {}
        allowance = self.allowance_of(case).max(initial=0)
        differences = {
            name: difference
            for name, expected in self.expected[case].items()
            if (difference := _difference(tables.get(name, "was not written"), expected, allowance))
        }
        evidence.summary = f"Its output differs in {listed(list(differences) or ['some file'])}."
        evidence.values = [("wrong", name + difference) for name, difference in differences.items()]


def _difference(table: dict[str, Any] | str, expected: dict[str, Any], allowance: float) -> str:
    if isinstance(table, str):
        return f" {table}"
    yours, wanted = table["numbers"], expected["numbers"]
    for axis, what in enumerate(["lines", "columns"]):
        if yours.shape[axis] != wanted.shape[axis]:
            return f" has {yours.shape[axis]} {what} where {wanted.shape[axis]} are expected"
    for at in np.ndindex(wanted.shape):
        words = table["words"].get(at), expected["words"].get(at)
        if words[0] != words[1] or abs(yours[at] - wanted[at]) > allowance:
            own, right = (word or f"{side[at]:.12g}" for word, side in zip(words, (yours, wanted)))
            return f", line {at[0] + 1}, column {at[1] + 1}: expected {right}, yours is {own[:100]}"
    return ""
