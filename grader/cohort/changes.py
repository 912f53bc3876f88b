"""The regrade diff: who moves, by how much, and on which check."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..errors import Refusal
from .lateness import identity
from .marks import Mark
from .roster import Listing, Roster
from .store import MANIFEST, is_finished
from .tables import WHO, points_table

NOTICEABLE = 1e-4  # points; less is rounding
TOTALS = ["before", "after", "change"]


class Changes(NamedTuple):
    baseline: str  # what was compared with, if anything
    table: pd.DataFrame  # WHO, TOTALS, then the change on each check that moved for anyone
    gone: list[str] = []  # noqa: RUF012 - students whom only the baseline has


def read_batch(folder: Path) -> pd.DataFrame:
    if not is_finished(folder):
        raise Refusal(f"--against: {folder} has no {MANIFEST}, so it is not a finished batch.")
    path = folder / "grades.csv"
    try:
        # "NA" may be a name, so only an empty cell is missing.
        table = pd.read_csv(
            path, dtype=dict.fromkeys(WHO, str), keep_default_na=False, na_values=""
        )
        numbers = table.drop(columns=[*WHO, "score"]).astype(float)
        return pd.concat([table[WHO].fillna(""), table["score"].astype(float), numbers], axis=1)
    except (KeyError, ValueError) as error:
        raise Refusal(f"--against: {path} is not as numgrade wrote it ({error}).") from None


def against_batch(grades: pd.DataFrame, earlier: pd.DataFrame) -> Changes:
    """Students are followed from one submission to another, by id or else by email."""
    known: dict[tuple[str, ...], int] = {}
    for line, keys in enumerate(_keys(earlier)):
        known.update(dict.fromkeys(keys, line))
    lines = [next((known[key] for key in keys if key in known), -1) for keys in _keys(grades)]
    gone = earlier.drop(index=[line for line in lines if line >= 0])
    names = [name or submission for name, submission in zip(gone["name"], gone["submission"])]
    before = earlier.drop(columns=WHO).reindex(lines)
    return Changes("the earlier batch", _moves(grades, before), names)


def against_export(grades: pd.DataFrame, marks: list[Mark], roster: Roster) -> Changes:
    listings = [roster.listings.get(mark.submission, Listing()) for mark in marks]
    if all(listing.score is None for listing in listings):
        return Changes("", pd.DataFrame(columns=WHO + TOTALS))
    layouts = dict(enumerate(map(tuple, roster.layouts)))
    points = points_table(
        [(() if x.layout is None else layouts[x.layout], x.points) for x in listings]
    )
    scores = pd.Series([listing.score for listing in listings], dtype=float, name="score")
    before = pd.concat([scores, points], axis=1).loc[grades.index]
    return Changes("the export", _moves(grades, before))


def _keys(table: pd.DataFrame) -> list[list[tuple[str, ...]]]:
    """Ways to recognize each row, the surest first."""
    found = []
    for name, sid, email, submission in table[WHO].itertuples(index=False):
        keys = [("same", name, sid, email, submission), ("sid", identity(sid))]
        keys += [("email", identity(email)), ("entry", name * (not sid and not email))]
        found.append([key for key in keys if any(key[1:])])
    return found


def _moves(grades: pd.DataFrame, before: pd.DataFrame) -> pd.DataFrame:
    """`before` has a row for each of `grades`. A check that one side lacks counts as zero there."""
    after, before = grades.reset_index(drop=True), before.reset_index(drop=True)
    totals = pd.DataFrame({"before": before["score"], "after": after["score"]})
    totals["change"] = totals["after"] - totals["before"]
    old, new = before.drop(columns="score"), after.drop(columns=[*WHO, "score"])
    old, new = (
        side.reindex(columns=new.columns.union(old.columns, sort=False)) for side in (old, new)
    )
    moved = (
        (totals["change"].abs() > NOTICEABLE)
        | (totals["before"].isna() != totals["after"].isna())
        | ((new - old).abs() > NOTICEABLE).any(axis=1)
    )
    steps = (new.fillna(0) - old.fillna(0))[
        old.notna().any(axis=1) & totals["after"].notna() & moved
    ]
    steps = steps.where(steps.abs() > NOTICEABLE).dropna(axis=1, how="all")
    table = pd.concat([after[WHO], totals, steps.reindex(after.index)], axis=1)
    return table.set_axis(grades.index)[moved.to_numpy()].sort_values("change", kind="stable")
