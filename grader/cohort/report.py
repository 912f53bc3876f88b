"""report.html, for staff."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..report.html import templates
from . import insight
from .changes import TOTALS, Changes
from .marks import Loss, Mark
from .tables import WHO

CHECKS_NAMED = 3  # for each student who moves; changes.csv has them all


def report_html(title: str, marks: list[Mark], notes: list[str], changes: Changes) -> bytes:
    scores = [mark.score for mark in marks if mark.score is not None]
    top = max(mark.max_score for mark in marks)
    unnamed = insight.unnamed_failures(marks)
    # The page holds each distinct piece of feedback once, and each submission a list of numbers.
    pieces: dict[str | tuple[Loss, ...], int] = {}
    feedback = []
    for mark in marks:
        own: list[str | tuple[Loss, ...]] = [f"For staff: {note}" for note in mark.notes]
        own += [*mark.lines, *mark.losses]
        feedback.append([pieces.setdefault(piece, len(pieces)) for piece in own])
    flagged: dict[str, list[int]] = {}
    for place, mark in enumerate(marks):
        for note in mark.notes:
            flagged.setdefault(note, []).append(place)
    page = templates.get_template("cohort.html").render(
        title=title,
        marks=marks,
        scores=scores,
        top=top,
        median=statistics.median(scores or [0]),
        bins=insight.distribution(scores, top),
        notes=notes,
        flagged=flagged,
        baseline=changes.baseline,
        moves=list(_moves(changes)),
        mistakes=insight.named_mistakes(marks),
        clusters=[group for group in unnamed if len(group.places) > 1],
        alone=[group.places[0] for group in unnamed if len(group.places) == 1],
        rates=insight.pass_rates(marks),
        pieces=pieces,
        feedback=feedback,
    )
    return page.encode()


def _moves(changes: Changes) -> Iterator[dict[str, Any]]:
    table = changes.table
    steps = table.drop(columns=WHO + TOTALS)
    names = list(steps.columns)
    rows = zip(table.index, table[TOTALS].to_numpy(float), steps.to_numpy(float))
    for place, totals, own in {place: (place, *rest) for place, *rest in rows}.values():
        moved = sorted(np.flatnonzero(~np.isnan(own)), key=lambda check: -abs(own[check]))
        yield {
            "place": place,
            **{name: None if np.isnan(value) else value for name, value in zip(TOTALS, totals)},
            "checks": [(names[check], own[check]) for check in moved[:CHECKS_NAMED]],
            "others": len(moved[CHECKS_NAMED:]),
        }
