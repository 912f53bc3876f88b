"""A function in a case is stored as source, runs in the judge, and is only called back."""

import contextlib
import dataclasses
import functools
import math

import numpy as np
import pytest

from grader.errors import AuthorError
from grader.kinds.stored_functions import stored
from grader.sandbox.protocol import Begin, Call
from grader.values.codec import decode, encode
from grader.values.display import call_text
from grader.values.functions import revived
from grader.values.types import STORED_FUNCTION
from reference.bayes import expected_loss
from tests.sandbox.conftest import confined, server  # noqa: F401
from tests.support import cli, write_files

SHIFT = 1.5
SECRET = "never shown to a worker"


def bowl(x):
    return (x - SHIFT) ** 2


def valley(x, depth=2, *, width=SHIFT):
    return depth * np.sin(x / width) + bowl(x)


def scaled(function, factor):
    def inner(x, times=2):
        return inner(x, times - 1) if times else factor * function(x)

    return inner


def doubled(function):
    return functools.wraps(function)(lambda x: 2 * function(x))


@doubled
def steep(x):
    return x**3


@dataclasses.dataclass(frozen=True)
class Power:
    exponent: int

    def __call__(self, x):
        return x**self.exponent


def guarded(x):
    return len(SECRET) * x


FUNCTIONS = [
    *(bowl, valley, steep, np.sin, math.cos, abs, functools.cache(bowl)),
    *(lambda x: x + 1, lambda x: x + 2, lambda x: x - 2, (lambda a: lambda x: a * x)(3)),
    *[lambda x, k=k: k * x for k in (4, 5)],
    *(scaled(bowl, np.float32(3)), functools.partial(valley, depth=5), Power(3), Power(2).__call__),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_function_survives_the_bank(function):
    kept = decode(encode(stored({"f": [function]})))
    assert not callable(kept["f"][0])
    [back] = revived(kept)["f"]
    assert back(0.7) == function(0.7)
    assert stored(back) == kept["f"][0]


@pytest.mark.parametrize("function", [FUNCTIONS[index] for index in (1, 3, 10, 12, 13, 14)])
def test_the_printed_call_can_be_pasted(function):
    *definitions, call = call_text("at", [stored(function), 0.7]).splitlines()
    space = {"np": np, "partial": functools.partial, "at": lambda f, x: f(x)}
    exec("\n".join(definitions), space)
    assert eval(call, space) == function(0.7)


@pytest.mark.parametrize(
    "function", [expected_loss, functools.partial(expected_loss, 1), lambda: expected_loss()]
)
def test_the_reference_never_gets_into_a_case(function):
    with pytest.raises(AuthorError, match="handout"):
        stored(function)


def test_a_worker_gets_answers_and_never_the_source(confined):  # noqa: F811
    source = "def f(g, log): log.append(g(2))"
    call = Call("f", encode([stored(guarded), []]), watched=True, changes=[1])
    with contextlib.closing(confined(source).open(Begin("f", 5))) as session:
        sent, send = [], session.link.send
        session.link.send = lambda message: sent.append(repr(message)) or send(message)
        reply = session.call(call)
    assert (decode(reply.after), reply.changed) == ([[guarded(2)]], [])
    assert SECRET.encode() in call.arguments
    assert len(sent) == 2 and not any(SECRET in message for message in sent)


def test_a_worker_that_sends_a_stored_function_is_ended(confined):  # noqa: F811
    with contextlib.closing(confined("def f(a, b): return a + b").open(Begin("f", 5))) as session:
        reply = session.call(Call("f", encode([STORED_FUNCTION[:5], STORED_FUNCTION[5:]])))
    assert reply.fault.kind == "garbled"


CHECKS = """
import numpy as np
from hypothesis import strategies as st
from grader import arguments, compare, reals
from reference.hw import slope

def bowl(x): return (x - 1) ** 2
objectives = st.sampled_from([bowl, np.sin]) | st.integers(2, 5).map(lambda a: lambda x: a * x)
checks = [compare(slope, arguments(f=objectives, x=reals(0.5, -2.3)), count=6)]
"""
SLOPE = (
    'def slope(f, x):\n    """By central differences."""\n    return (f(x + 0.5) - f(x - 0.5))\n'
)


def test_an_assignment_passes_functions_to_student_code(tmp_path):
    files = {"assignment.toml": 'units = ["hw"]', "checks/hw.py": CHECKS, "reference/hw.py": SLOPE}
    write_files(tmp_path, {**files, "wrong/hw.py": "def slope(f, x): return f(x) ** 7 + 1"})
    assert "Score: 100 / 100" in cli("grade", "reference", cwd=tmp_path).stdout
    shown = cli("grade", "wrong", cwd=tmp_path).stdout
    assert "Score: 0 / 100" in shown
    assert any(f"slope({text}, " in shown for text in ("bowl", "np.sin", "lambda x: a * x"))
