"""The judge's half of running edited code: it sends edits and cases, and judges the results."""

from __future__ import annotations

import marshal
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib.machinery import SourceFileLoader

import msgspec

from ..kinds.trial import Trial, Verdict, value_of
from ..sandbox import editing
from ..sandbox.editing import Observed, Rewrite
from ..sandbox.host import Session
from ..sandbox.protocol import Call, Reply
from ..values.codec import encode

# Work is counted in steps. One is a line of the student's code, and takes a few microseconds.
STEPS_PER_EDIT = 60
STEPS_PER_CALL = 30
STEPS_PER_EXCHANGE = 200  # a check's body waits for each of its calls
STEPS_PER_SCRIPT = 1_600
STEPS_PER_LOST_PROCESS = 300_000
STAND_IN_FACTOR = 5  # a line that calls a stand-in waits for another process
OTHER_CALLS_PER_STEP = 2  # in libraries, and in the grader when it passes objects
SOURCE_BYTES_PER_STEP = 12
ARGUMENT_BYTES_PER_STEP = 200
_LOSES_THE_PROCESS = ("timeout", "sleep", "crash", "garbled", "deadline")
_RANDOM_REPEATS = 2  # most edits show at once that they are wrong, and the trial asks for more


class EditedSession:
    """Runs cases on edited code, and keeps count of the work.

    An edit may take the process with it in a way that no count of lines foresees. The next one
    then gets a new process.
    """

    def __init__(self, open_session: Callable[[], Session]) -> None:
        self._open = open_session
        self._session: Session | None = None
        self.work = 0
        self.stood_in: set[str] = set()  # the functions for which the reference has answered
        self.last_steps = 0  # that the calls under the previous edit took

    @property
    def session(self) -> Session:
        if self._session is None:
            self._session = self._open()
            self._session.call(Call(".start-editing", encode([_editor_code()])))
        return self._session

    def close(self) -> None:
        if self._session:
            self._session.call(_edit_call([], 0))  # an unconfined worker lives on
            self._session.close()
        self._session = None

    def judge(self, rewrites: Sequence[Rewrite], trial: Trial, steps: int) -> Verdict:
        """The verdict on edited code that may take this many steps, or any number if that is 0."""
        self.install(rewrites, steps)
        if calls := trial.calls:
            self.session.submit(calls)
        verdict = trial.judge(self.session)
        self.stood_in.update(self.session.stood_in)
        for case in verdict.cases:
            self.work += STEPS_PER_EXCHANGE * len(case.transcript)
            self._count(case.transcript, [case.reply])
        self._count(calls, [])
        return verdict

    def judge_each(
        self, edits: Sequence[Sequence[Rewrite]], trial: Trial, steps: int
    ) -> Iterator[Verdict]:
        """The verdict on each of several edits, for one round trip where the trial allows it."""
        calls = trial.calls
        if not calls:
            yield from (self.judge(rewrites, trial, steps) for rewrites in edits)
            return
        if getattr(trial, "is_random", False) and len(trial.cases) == 1:
            calls = calls[:_RANDOM_REPEATS]
        while edits:
            batch = [call for rewrites in edits for call in (_edit_call(rewrites, steps), *calls)]
            replies, stride = self._run(batch), len(calls) + 1
            # Some faults end a batch early. The edits after them are sent again.
            starts = range(0, len(replies), stride)
            for rewrites, start in zip(edits, starts):
                own = replies[start + 1 : start + stride] or replies[start:]
                yield trial.judge(_BatchedSession(own, partial(self._run_edited, rewrites, steps)))
            edits = edits[len(starts) :]

    def observe(self) -> Observed:
        """What the probes of the last edit saw. Afterwards, `last_steps` is that edit's."""
        replies = self._run([Call(".observe", encode([])), _edit_call([], 0)])
        try:
            return msgspec.json.decode(value_of(replies[0].data), type=Observed)
        except (msgspec.DecodeError, TypeError):  # the text is the worker's, and may be anything
            return Observed()

    def install(self, rewrites: Sequence[Rewrite], steps: int) -> None:
        self._run([_edit_call(rewrites, steps)])

    def _run_edited(
        self, rewrites: Sequence[Rewrite], steps: int, calls: list[Call]
    ) -> list[Reply]:
        replies = self._run([_edit_call(rewrites, steps * len(calls)), *calls])
        return replies[1:] or replies

    def _run(self, calls: list[Call]) -> list[Reply]:
        self.session.submit(calls)
        replies = self.session.collect()
        for call, reply in zip(calls, replies):
            if call.function == ".edit":
                self.last_steps, other_calls = _counts(reply)
                steps = self.last_steps * (STAND_IN_FACTOR if self.session.stood_in else 1)
                self.work += STEPS_PER_EDIT + steps + other_calls // OTHER_CALLS_PER_STEP
        self._count(calls[: len(replies)], replies)
        return replies

    def _count(self, calls: Sequence[Call], replies: Sequence[Reply]) -> None:
        for call in calls:
            self.work += STEPS_PER_SCRIPT if call.function == ".script" else STEPS_PER_CALL
            rate = SOURCE_BYTES_PER_STEP if call.function == ".edit" else ARGUMENT_BYTES_PER_STEP
            self.work += len(call.arguments) // rate
        if replies and replies[-1].fault and replies[-1].fault.kind in _LOSES_THE_PROCESS:
            self.work += STEPS_PER_LOST_PROCESS
            self.close()


class _BatchedSession(Session):
    """Gives a trial the replies that came in a batch, and runs any further calls that it makes."""

    def __init__(self, replies: list[Reply], run: Callable[[list[Call]], list[Reply]]) -> None:
        super().__init__()
        self._replies, self._run = replies, run

    def submit(self, calls: list[Call]) -> None:
        self._replies = self._run(calls)

    def collect(self) -> list[Reply]:
        return self._replies


def _counts(reply: Reply) -> tuple[int, int]:
    try:
        steps, other_calls = msgspec.convert(value_of(reply.data), tuple[int, int])
    except msgspec.ValidationError:
        return 0, 0
    return max(steps, 0), max(other_calls, 0)


@cache
def _editor_code() -> bytes:
    loader = SourceFileLoader(editing.__name__, editing.__file__)
    return marshal.dumps(loader.get_code(editing.__name__))


def _edit_call(rewrites: Sequence[Rewrite], steps: int) -> Call:
    return Call(".edit", encode([msgspec.msgpack.encode(rewrites), steps]))
