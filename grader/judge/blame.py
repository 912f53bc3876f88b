"""Who is charged for a failure, as a pure function of who called whom and who passed.

A function is charged when it fails although every failing function that it may build on has been
replaced by a stand-in. Callees are decided first, and a charged function is never run again.
Otherwise it could save its inputs, have another function put them to its stand-in, and return the
saved answers in its next run.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

Graph = Mapping[str, Set[str]]


class Observation(NamedTuple):
    """The latest run of one failing check."""

    function: str
    called: frozenset[str]  # those that it reached and may build on
    stand_ins: frozenset[str] = frozenset()


class Blame(NamedTuple):
    """How far the failures are decided. When there is nothing to rerun, they all are."""

    charged: frozenset[str]  # these may have stand-ins from now on
    reruns: list[int]  # the failures whose checks are to be run again, with those stand-ins


def blame(
    failures: Sequence[Observation], charged: Set[str] = frozenset(), known: Set[str] = frozenset()
) -> Blame:
    """Takes one step. `charged` is from the last step, and `known` failed in an earlier stage."""
    failing = {failure.function for failure in failures} | set(known) | set(charged)
    charged = set(charged)
    while True:
        waits = [_waits_for(failure, failing, charged) for failure in failures]
        graph = _graph(failures, waits)
        charged |= failing - graph.keys()
        reruns = [index for index, callees in enumerate(waits) if callees and callees <= charged]
        if reruns or not graph:
            return Blame(frozenset(charged), reruns)
        # All that remain wait for each other. Those that also fail on their own are to blame.
        circle = _in_circles(graph)
        alone = {failure.function for failure, callees in zip(failures, waits) if not callees}
        charged |= (circle & (alone | set(known))) or circle


def first_causes(failures: Sequence[Observation], known: Set[str] = frozenset()) -> list[set[str]]:
    """For each failure, the functions to mend before it says anything; empty if it is one of them.

    This is all that can be told without the reference, as in a student's self-check.
    """
    failing = {failure.function for failure in failures} | set(known)
    waits = [_waits_for(failure, failing, set()) for failure in failures]
    graph = _graph(failures, waits)
    roots = (failing - graph.keys()) | set(known) | _in_circles(graph)
    causes = []
    for failure, callees in zip(failures, waits):
        reached = reachable(graph, callees)
        causes.append(set() if failure.function in reached else reached & roots)
    return causes


def reachable(graph: Graph, start: Iterable[str]) -> set[str]:
    reached = set(start)
    frontier = list(reached)
    while frontier:
        new = set(graph.get(frontier.pop(), ())) - reached
        reached |= new
        frontier += new
    return reached


def _waits_for(failure: Observation, failing: set[str], charged: Set[str]) -> set[str]:
    """The failing functions whose own code this run reached."""
    if failure.function in charged:
        return set()
    return (failing & failure.called) - failure.stand_ins - {failure.function}


def _graph(failures: Sequence[Observation], waits: list[set[str]]) -> dict[str, set[str]]:
    graph: dict[str, set[str]] = {}
    for failure, callees in zip(failures, waits):
        if callees:
            graph.setdefault(failure.function, set()).update(callees)
    return graph


def _in_circles(graph: Graph) -> set[str]:
    """The functions in circles of calls that wait for nothing outside of themselves."""
    reach = {name: reachable(graph, graph[name]) & graph.keys() for name in graph}
    return {
        name
        for name, others in reach.items()
        if name in others and all(name in reach[other] for other in others)
    }
