"""The parsers that read what a submission controls, on seeded random input."""

import ast
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from grader.diagnosis.diagnose import diagnose, fingerprint
from grader.diagnosis.feedback import Feedback
from grader.diagnosis.index import SourceIndex
from grader.kinds.trial import value_of
from grader.sandbox import protocol, salvage
from grader.sandbox.host import Link, RemoteSession, Session
from grader.sandbox.protocol import Begin, Call, Load, Replies, Reply
from grader.upload.matching import Upload
from grader.upload.reading import Unreadable as UnreadableUpload
from grader.upload.sources import CELL_MARK, source_of
from grader.values import codec
from grader.values.tree import MISFIT
from tests.support import solution

SOURCE = solution("logistic")
leaves = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
)
plain = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.lists(inner, max_size=4).map(tuple)
        | st.dictionaries(st.text() | st.tuples(st.integers()), inner, max_size=3)
        | st.sets(st.integers(), max_size=3)
    ),
    max_leaves=8,
)
any_array = arrays.arrays(
    st.sampled_from(["f8", "f4", "i8", "?", "c16", "U2"]),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
)
results = plain | any_array | st.lists(any_array, max_size=3) | st.just(codec.Handle("Thing"))


def damaged(originals):
    def splice(data, at, length, patch):
        at %= len(data) + 1
        return data[:at] + patch + data[at + length :]

    return st.builds(
        splice, originals, st.integers(0, 10**4), st.integers(0, 3), st.binary(max_size=6)
    )


class Recorded(Link):
    def __init__(self, data):
        super().__init__("/nowhere")
        self.chunks = [b"", data]

    def read(self):
        return self.chunks.pop()

    def send(self, message):
        pass

    def allow(self, seconds):
        pass

    def end(self, fault):
        return fault

    def examine(self, fault):
        pass


class Answering(Session):
    def __init__(self, replies):
        self.replies, self.count = replies, 0

    def submit(self, calls):
        self.count = len(calls)

    def collect(self):
        return [self.replies[index % len(self.replies)] for index in range(self.count)]


@given(plain)
def test_plain_values_survive_the_wire(value):
    assert codec.decode(codec.encode(value)) == value


@given(any_array)
def test_arrays_survive_the_wire(array):
    np.testing.assert_array_equal(codec.decode(codec.encode(array)), array, strict=True)


@pytest.mark.parametrize(
    "header",
    [["|O8", [1]], ["<f8", [0, 10**12]], ["<f8", [-1]], ["<U99999999", [1]], ["<f8", [10**6]]],
)
def test_arrays_that_lie_about_themselves_are_unreadable(header):
    packed = codec.msgpack.encode(header)
    data = codec.msgpack.encode(codec.msgpack.Ext(0, bytes([len(packed)]) + packed + bytes(8)))
    assert value_of(data) is MISFIT


@given(
    damaged(
        st.lists(results, min_size=1, max_size=3).map(
            lambda values: protocol.frame(Replies([Reply(codec.encode(value)) for value in values]))
        )
    )
)
def test_any_bytes_from_a_worker_give_replies_or_a_fault(data):
    session = RemoteSession(Recorded(data), Begin("f", 1), Load({}, {}, {}, {}, [], [], 1000, 0))
    session.submit([Call("f", b"")] * 2)
    replies = session.collect()
    assert len(replies) == 2 or replies[-1].fault


@settings(max_examples=400)
@given(
    st.data(),
    st.lists(
        results.map(codec.encode) | damaged(results.map(codec.encode)), min_size=1, max_size=2
    ),
)
def test_any_result_is_judged_wrong_and_explained(assignment, data, encoded):
    names = ("nll", "sgd", "fit_lasso", "nll_hessian", "add_intercept")
    check = data.draw(st.sampled_from([c for c in assignment.bank.checks if c.function in names]))
    trial, session = check.trial, Answering([Reply(item) for item in encoded])
    session.submit(trial.calls)
    verdict = trial.judge(session)
    assert verdict.wrong or check.kind == "property"
    if verdict.wrong:
        function = assignment.bank.functions[check.function]
        code = SourceIndex(Upload(), [function])
        finding = diagnose(function, check, {check.title: verdict}, code).finding
        evidence = trial.evidence(verdict, verdict.wrong[0])
        message = Feedback(Upload(), assignment.settings.limits).failure(evidence, finding)
        assert message.replace("\n", "").isprintable()
        session.submit(trial.calls)
        assert fingerprint(trial.judge(session), Upload()) == fingerprint(verdict, Upload())


@given(st.integers(0, 10**4), st.text("()[]{}:,.=@%!\\ \tab0\0é", min_size=1, max_size=4))
def test_damage_to_one_line_loses_at_most_one_function(at, junk):
    lines = SOURCE.split("\n")
    bodies = [number for number, line in enumerate(lines) if line.startswith("    return")]
    lines[bodies[at % len(bodies)]] += junk
    kept = [part for part in salvage.parse("\n".join(lines)) if isinstance(part, ast.FunctionDef)]
    assert len(kept) >= len(bodies) - 1


@given(damaged(st.just(SOURCE.encode())) | st.binary())
def test_any_file_is_parsed_into_statements_and_damage(data):
    parts = salvage.parse(source_of("a.py", data))
    assert all(isinstance(part, (ast.stmt, salvage.Damage)) for part in parts)


@given(
    damaged(st.just(json.dumps({"cells": [{"cell_type": "code", "source": ["x = 1"]}]}).encode()))
)
def test_any_notebook_gives_source_or_a_message(data):
    try:
        source = source_of("a.ipynb", data)
    except UnreadableUpload as refusal:
        assert "a.ipynb" in str(refusal)
    else:
        assert source == "" or source.startswith(CELL_MARK)
