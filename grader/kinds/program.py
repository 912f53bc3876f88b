"""`program`: a script's output files must hold the reference's tables of numbers."""

from __future__ import annotations

import io
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import AuthorError
from ..sandbox.protocol import Call, Reply
from ..text import listed
from ..values.codec import decode, encode
from ..values.compare import Margin
from ..values.margins import fixed_margins
from .compare import ComparedCase, CompareSpec, CompareTrial, rounded_to
from .spec import MIN_ORDINARY, Case, Category, Spec, picked
from .trial import CaseResult, Evidence, Trial, value_of

if TYPE_CHECKING:
    from .reference import Reference
    from .spec import Cases

MAX_COLUMNS = 2_000
_LINES_SHOWN = 12


def program(
    script: str,
    cases: Cases,
    *,
    decimals: int,
    title: str = "",
    kind: Category = "values",
    count: int = 16,
    examples: Sequence[Case] = (),
    seconds: float | None = None,
    hidden_only: bool = False,
    points: float | None = None,
) -> Spec:
    """The script's output files must hold the reference's tables, to so many decimals.

    A case has `arguments`, `inputs` (text by file name) and `outputs` (file names), as in
    `{"arguments": ["in.tsv", "out.tsv"], "inputs": {"in.tsv": "1 2\\n"}, "outputs": ["out.tsv"]}`.
    """
    options = dict(locals())
    options["function"] = options.pop("script")
    return ProgramSpec.stated(options, "writes the expected files")


class ProgramSpec(CompareSpec, kw_only=True):
    """A check of a script. Its numbers were rounded on purpose, so no nudging is needed."""

    fewest_ordinary = MIN_ORDINARY - 1  # a script may have few cases, and each shows much

    def unusual(self, cases: Sequence[Case]) -> list[list[str]]:
        return [_edges(case["inputs"]) for case in cases]

    def default_names(self, count: int) -> list[str]:
        return [f"output file {number + 1}" for number in range(count)]

    def used(self, case: Case) -> Case:
        return picked(lambda arguments, inputs, outputs: None, case, self.title)

    def call(self, case: Case, watched: bool = False) -> Call:
        arguments = encode([self.target, *case.values()])
        return Call(".script", arguments, seconds=self.seconds_for(case))

    def run_reference(self, case: Case, reference: Reference) -> Any:
        tables = parse_files(super().run_reference(case, reference))
        for name, table in zip(case["outputs"], tables):
            if isinstance(table, str):
                raise AuthorError(f'"{self.title}": the reference\'s {name} {table}.')
        return tables

    def margins(
        self, cases: list[Case], results: list[Any], reference: Reference
    ) -> list[list[Margin] | None]:
        allowance = rounded_to(self.decimals or 0)
        return [fixed_margins({}, result, lambda *_: allowance) for result in results]

    def prepare(self, cases: list[Case], reference: Reference) -> Trial:
        kept, expected = self.expectations(cases, reference)
        stored = map(ComparedCase, self.edges(kept), map(self.call, kept), expected)
        parts = self.parts_of(kept, expected)
        if parts[1:] and all(case["outputs"] == kept[0]["outputs"] for case in kept):
            for part, name in zip(parts, kept[0]["outputs"]):
                part.name = name
        return ProgramTrial(cases=list(stored), parts=parts)


class ProgramTrial(CompareTrial, kw_only=True):
    """Runs of a script, whose files are parsed before they are compared."""

    def result_in(self, reply: Reply) -> Any:
        return parse_files(value_of(reply.data))

    def call_text(self, case: CaseResult) -> str:
        assert case.call is not None
        script, arguments, inputs, _ = decode(case.call.arguments)
        lines = [shlex.join(["python", script, *arguments])]
        for name, text in inputs.items():
            content = text.splitlines()
            lines += [f"# {name}:", *(f"#   {line[:200]}" for line in content[:_LINES_SHOWN])]
            if len(content) > _LINES_SHOWN:
                lines.append(f"#   ... ({len(content)} lines in all)")
        return "\n".join(lines)

    def contrast(self, index: int, case: CaseResult) -> Evidence:
        expected, tables = self.cases[index].expected, case.result or ()
        names = decode(self.cases[index].call.arguments)[-1]
        written = dict(zip(names, tables))
        allowance = max(margin.allowance for margin in expected.margins)
        differences = {
            name: difference
            for name, right in zip(names, expected.value)
            if (difference := _difference(written.get(name, "was not written"), right, allowance))
        }
        return Evidence(
            f"Its output differs in {listed(list(differences) or ['some file'])}.",
            values=[("wrong", name + difference) for name, difference in differences.items()],
        )


def _edges(inputs: dict[str, str]) -> list[str]:
    lengths = {len(text.splitlines()) for text in inputs.values()}
    words = {0: "an input file is empty", 1: "an input file has only one line"}
    return [edge for length, edge in words.items() if length in lengths]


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
    """A table for each output file, in their order."""
    if not isinstance(files, dict) or len(files) > 100:
        return None
    return tuple(
        parse_table(text) if isinstance(text, str) else "was not written" for text in files.values()
    )


def _difference(table: dict[str, Any] | str, expected: dict[str, Any], allowance: float) -> str:
    if isinstance(table, str):
        return f" {table}"
    yours, wanted = table["numbers"], expected["numbers"]
    for what, own_count, count in zip(["line", "column"], yours.shape, wanted.shape):
        if own_count != count:
            return f" has {own_count} {what}{'' if own_count == 1 else 's'} in place of {count}"
    for at in np.ndindex(wanted.shape):
        words = table["words"].get(at), expected["words"].get(at)
        if words[0] != words[1] or abs(yours[at] - wanted[at]) > allowance:
            own, right = (word or f"{side[at]:.12g}" for word, side in zip(words, (yours, wanted)))
            return f", line {at[0] + 1}, column {at[1] + 1}: expected {right}, yours is {own[:100]}"
    return ""
