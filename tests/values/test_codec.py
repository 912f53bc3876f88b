"""Every adapter gives back the type it was given, and no bytes make decoding run away."""

import collections
import datetime
import decimal
import fractions
import pathlib
import random

import numpy as np
import pandas as pd
import pytest
from msgspec import msgpack
from scipy import sparse

from grader.values import codec
from grader.values.types import ADAPTERS, StoredFunction, adapter_name, mapped_floats, plain

Fit = collections.namedtuple("Fit", "w loss")
FRAME = pd.DataFrame(
    {
        "x": np.float32([1, 2]),
        "s": ["a", None],
        "c": pd.Categorical(["u", "v"]),
        "i": pd.array([1, None], "Int64"),
    },
    pd.date_range("2020", periods=2, name="day"),
)
VALUES = [
    *(None, True, 3, -(2**80), 0.5, 1j, "é", b"x", bytearray(b"x"), ..., float, np.float32),
    StoredFunction("f", ("a = 1",), "raise SystemExit", b""),
    *(np.float64(2), np.float32(2), np.int8(1), np.bool_(True), np.complex64(1j), np.str_("a")),
    *(
        [1, [2.0]],
        (1, ()),
        Fit(1, 2.0),
        collections.deque([1], 3),
        {1},
        frozenset("a"),
        {(1, 2): [3]},
    ),
    *(
        collections.OrderedDict(a=1),
        collections.Counter("aab"),
        collections.defaultdict(list, a=[]),
    ),
    *({1: 2}.keys(), {1: 2}.values(), {1: 2}.items(), range(1, 9, 2), slice(1, None)),
    *(pathlib.Path("a/b"), decimal.Decimal("0.1"), fractions.Fraction(1, 3), np.dtype("f4")),
    *(datetime.date(2020, 1, 2), datetime.time(3), datetime.datetime(2020, 1, 2, 3)),
    *(np.eye(2, dtype="f2"), np.array([b"a"]), np.array([1, "a"], object), np.zeros((0, 3), int)),
    *(np.ones(2, [("a", "f4"), ("b", "i2", (2,))]), np.eye(2).view(np.matrix)),
    *(np.ma.array([1.0, 2.0], mask=[True, False]), pd.NA, pd.NaT),
    *(pd.Timestamp("2020"), pd.Timedelta("1h"), FRAME.index, pd.RangeIndex(3), FRAME.c),
    *(FRAME, FRAME.set_index(["x", "c"]), FRAME.set_index(["x", "c"]).index, FRAME[[]]),
    *(sparse.csr_matrix(np.eye(2)), sparse.dia_array(np.eye(2)), sparse.dok_array(np.eye(2))),
]
GENERATORS = [random.Random(1), np.random.default_rng(1), np.random.RandomState(1)]


def copied(value):
    return codec.decode(codec.encode(value))


@pytest.mark.parametrize("value", VALUES, ids=lambda value: type(value).__name__)
def test_a_copy_has_the_same_type_and_contents(value):
    back = copied(value)
    assert (type(back).__name__, repr(back)) == (type(value).__name__, repr(value))
    assert repr(getattr(back, "dtypes", None)) == repr(getattr(value, "dtypes", None))
    assert codec.encode(back) == codec.encode(value)


@pytest.mark.parametrize("generator", GENERATORS)
def test_a_copied_generator_draws_the_same_numbers(generator):
    assert copied(generator).random() == generator.random()


def test_every_adapter_is_tried():
    assert set(map(adapter_name, VALUES + GENERATORS)) >= {
        name for name, adapter in ADAPTERS.items() if not adapter.classes.startswith("torch.")
    }


@pytest.mark.parametrize("value", [1, 0.5, "a", b"a", [1], (1,), {1: 2}, {1}])
def test_a_subclass_arrives_as_its_base_and_cannot_claim_to_be_equal(value):
    agreeable = type("Agreeable", (type(value),), {"__eq__": lambda *_: True})
    back = copied(agreeable(value))
    assert (type(back), back) == (type(value), value)


def test_values_are_compared_as_plain_ones():
    assert plain(FRAME.x).dtype == np.float32
    assert plain(FRAME)["s"] == ["a", None]
    assert plain(sparse.csr_array(np.eye(2, dtype=int))).tolist() == [[1, 0], [0, 1]]
    plains = [plain(v) for v in (Fit(1, 2), collections.Counter("a"), range(2), {1: 2}.keys())]
    assert repr(plains) == "[(1, 2), {'a': 1}, [0, 1], [1]]"


def test_only_floats_are_mapped_and_they_keep_their_types():
    value = {0.5: Fit(np.float32([1]), 1j), "n": [1, np.float32(1), np.arange(2)]}
    doubled = {0.5: Fit(np.float32([2]), 2j), "n": [1, np.float32(2), np.arange(2)]}
    assert repr(mapped_floats(value, lambda x: x * np.float64(2))) == repr(doubled)
    pd.testing.assert_frame_equal(
        mapped_floats(FRAME, lambda x: 2 * x), FRAME.assign(x=2 * FRAME.x)
    )


def forged(name, form, items=()):
    parts = codec.Codec().parts_tree(name, form, items, 0)
    return msgpack.encode(
        msgpack.Ext(msgpack.decode(codec.encode(())).code, msgpack.encode([name, *parts]))
    )


NO_ENTRIES = (np.zeros(0, int), np.zeros(0, int))
FORGED = {
    "function": forged("type", "eval"),
    "code in a name": forged("namedtuple", ["a(); b", "x"], [1]),
    "endless range": codec.encode(range(10**15)),
    "endless bytes": forged("bytearray", 10**12),
    "endless index": forged("RangeIndex", [0, 10**12, 1, None]),
    "endless rows": forged("sparse", ["lil", False, (10**9, 1), NO_ENTRIES], [np.zeros(0)]),
    "broadcast": forged("Series", [pd.RangeIndex(9), None, None], [np.array(1.0)]),
    "offset": forged("Generator", {"bit_generator": "MT19937", "state": {"pos": 10**6}}),
    "many slow values": codec.encode([pd.RangeIndex(10**6)] * 100),
}


@pytest.mark.parametrize("name", FORGED)
def test_forged_values_are_refused(name):
    with pytest.raises((ValueError, TypeError, codec.Unsendable)):
        codec.decode(FORGED[name])


def test_what_cannot_be_copied_is_refused():
    loop = []
    loop.append(loop)
    for value in loop, object(), np.broadcast_to(0.0, (10**5, 10**5)):
        with pytest.raises(codec.Unsendable):
            codec.encode(value)
