"""Reading an instructor's table of examples, as a spreadsheet saves it."""

from __future__ import annotations

import io
import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

from grader import AuthorError

LABEL_NAMES = ("label", "target", "class")
ROW_NAMES = ("", "id", "index")  # such a column can give away the labels of a sorted table
FEW_VALUES = 10  # over 2, lest a 0/1 feature be taken for labels that have a third value
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=\{mark}?\d)([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d*)(\{mark}\d*)?(e[+-]?\d{{1,3}})?"
    )
    for mark, group in (".,", ",.")
}


class _Unclear(Exception):
    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(f"{f', line {line}' if line else ''}: {problem}")


def read_table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The features, and the labels as 0 for the one that sorts first and 1 for the other."""
    try:
        # Only names and labels can hold other characters, and their spelling does not matter.
        text = path.read_text(encoding="utf-8-sig", errors="backslashreplace")
        cells, separator = _cells(text)
        cells, names = _without_header(cells)
        label = _label_column(cells, names)
        features = cells.drop(columns=label)
        if features.empty:
            raise _Unclear("there is no column of features beside the labels.")
        return _numbers(features, separator), _labels(cells[label])
    except _Unclear as problem:
        raise AuthorError(f"{path.name}{problem}") from None


def _cells(text: str) -> tuple[pd.DataFrame, str]:
    """Indexed by line and column number, without blank rows, blank columns and titles."""
    if "\0" in text:
        raise _Unclear('this is not UTF-8 text. Save the sheet as "CSV UTF-8".')
    lines = [line for line in text.split("\n") if line.strip()]
    separators = [mark for mark in "\t;|," if 2 * sum(mark in line for line in lines) > len(lines)]
    if not separators:
        raise _Unclear("found no columns separated by commas, semicolons or tabs.")
    separator = separators[0]
    try:
        cells = pd.read_csv(
            io.StringIO(text),
            sep=separator,
            names=range(1, 2 + max(line.count(separator) for line in lines)),
            index_col=False,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise _Unclear(f"a quotation mark is out of place ({str(error).strip()}).") from None
    heights = 1 + cells.map(lambda cell: cell.count("\n")).sum(axis=1)
    cells.index = 1 + heights.cumsum() - heights
    cells = cells.map(_plain)
    filled = (cells != "").sum(axis=1)
    cells = cells[(filled > 1).cummax() & (filled > 0)]
    if len(cells) < 2:
        raise _Unclear("found no rows of examples.")
    return cells.loc[:, (cells != "").any()], separator


def _plain(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell).strip().casefold().replace("−", "-")
    return re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", "", cell)  # between thousands


def _is_number(cell: str) -> bool:
    return any(form.fullmatch(cell) for form in _NUMBERS.values())


def _without_header(cells: pd.DataFrame) -> tuple[pd.DataFrame, dict[int, str]]:
    """A first row is a header if it names the labels, or has no number above any numbers."""
    first = cells.iloc[0]
    is_number = cells.map(_is_number)
    numeric = is_number.iloc[1:].mean() > 0.5
    if is_number.iloc[0][numeric].any() and not first.isin(LABEL_NAMES).any():
        return cells, {}
    cells = cells.iloc[1:]
    for column in first.index[first.isin(ROW_NAMES)]:
        values = cells[column]
        counts = values.str.isdigit().all() and values.is_unique
        if first[column] or (counts and column == first.index[0]):
            cells = cells.drop(columns=column)
    return cells, first[cells.columns].to_dict()


def _label_column(cells: pd.DataFrame, names: dict[int, str]) -> int:
    """The one that is named so, or else the only one of text, or else of few values."""
    distinct = {column: _spellings(cells[column]).nunique() for column in cells}
    varied = [column for column in cells if distinct[column] > 1]
    found = (
        [column for column, name in names.items() if name in LABEL_NAMES]
        or [column for column in varied if cells[column].map(_is_number).mean() < 0.5]
        or [column for column in varied if distinct[column] <= FEW_VALUES]
    )
    if len(found) == 1:
        return found[0]
    problem = (
        f"columns {', '.join(map(str, found))} could each be the labels"
        if found
        else "no column has just two values, as the labels must"
    )
    raise _Unclear(f"{problem}. In a header row, name their column, and no other, `label`.")


def _spellings(column: pd.Series) -> pd.Series:
    """1, 1.0 and 1,00 are one label."""
    return column[column != ""].map(lambda cell: re.sub(r"^\+?(-?\d+)([.,]0*)?$", r"\1", cell))


def _labels(column: pd.Series) -> np.ndarray:
    blank = column == ""
    if blank.any():
        raise _Unclear(f"the label in column {column.name} is missing.", blank.idxmax())
    labels = _spellings(column)
    counts = labels.value_counts()
    if len(counts) != 2:
        rarest = counts.index[-1]
        raise _Unclear(
            f"column {column.name} must hold two different labels, and `{rarest}` is one of "
            f"{len(counts)}.",
            (labels == rarest).idxmax(),
        )
    return (labels == max(counts.index)).to_numpy(dtype=float)


def _numbers(cells: pd.DataFrame, separator: str) -> np.ndarray:
    """The decimal mark is the one under which every cell is a number."""
    point, comma = (cells.map(_number, mark=mark).to_numpy(dtype=float) for mark in ".,")
    bad_point, bad_comma = ~np.isfinite(point), ~np.isfinite(comma)
    if bad_point.any() and bad_comma.any():
        doubtful = min(bad_point, bad_comma, key=np.sum)
        problem = "is not a number like the others. Correct it, or delete its row or column."
    elif bad_point.any() or bad_comma.any():
        return comma if bad_point.any() else point
    else:
        doubtful = point != comma
        # Where commas separate the cells, an unquoted point is a decimal point.
        if not doubtful.any() or (separator == "," and "," not in "".join(cells.to_numpy().flat)):
            return point
        problem = "could hold decimals or thousands. Format the cells with 4 decimals."
    row, column = np.argwhere(doubtful)[0]
    cell = f"`{cells.iat[row, column]}`" if cells.iat[row, column] else "the empty cell"
    raise _Unclear(f"{cell} in column {cells.columns[column]} {problem}", cells.index[row])


def _number(cell: str, mark: str) -> float:
    if not _NUMBERS[mark].fullmatch(cell):
        return np.nan
    return float(cell.replace("," if mark == "." else ".", "").replace(mark, "."))
