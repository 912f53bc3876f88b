"""What the class misunderstood. Counts are of submissions, so a group counts once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .marks import Loss, Mark

BINS = 20


class Group(NamedTuple):
    example: Loss
    places: list[int]  # of its submissions, among the marks


def named_mistakes(marks: list[Mark]) -> list[Group]:
    return _groups(marks, lambda loss: (loss.function, loss.mistake) if loss.mistake else None)


def unnamed_failures(marks: list[Mark]) -> list[Group]:
    """Grouped by the wrong outputs that they give."""

    def key(loss: Loss) -> tuple[str, str] | None:
        unnamed = loss.leading and not loss.mistake
        return (loss.name, loss.fingerprint) if unnamed and loss.fingerprint else None

    return _groups(marks, key)


def pass_rates(marks: list[Mark]) -> list[tuple[str, float]]:
    """The hardest check first."""
    tried, lost = Counter[str](), Counter[str]()
    for mark in marks:
        if mark.score is not None:
            tried.update(mark.checks)
            lost.update(loss.name for losses in mark.losses for loss in losses)
    rates = [(name, 1 - lost[name] / count) for name, count in tried.items()]
    return sorted(rates, key=lambda pair: pair[1])


def distribution(scores: list[float], top: float) -> list[tuple[float, float, int]]:
    """Each bin's bounds and count."""
    counts, edges = np.histogram(np.clip(scores, 0, top), BINS, (0, top or 1))
    return list(zip(edges.tolist(), edges[1:].tolist(), counts.tolist()))


def _groups(marks: list[Mark], key: Callable[[Loss], tuple[str, str] | None]) -> list[Group]:
    groups: dict[tuple[str, str], Group] = {}
    for place, mark in enumerate(marks):
        failed = [loss for losses in mark.losses for loss in losses if loss.outcome == "failed"]
        for loss in sorted(failed, key=lambda loss: not loss.leading):  # it has the message
            if found := key(loss):
                places = groups.setdefault(found, Group(loss, [])).places
                places += [place] * (places[-1:] != [place])
    return sorted(groups.values(), key=lambda group: -len(group.places))
