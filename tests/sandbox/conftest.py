"""Hosts made straight from source, with no bank, and a course small enough to grade often."""

import contextlib
import textwrap
import time

import pytest

from grader.config import Limits
from grader.sandbox.confined import ConfinedHost
from grader.sandbox.forkserver import ForkServer
from grader.sandbox.plain import PlainHost
from grader.sandbox.protocol import Begin, Call, Graded, Load
from grader.values.codec import decode, encode
from tests.support import cli

LIMITS = Limits(call_seconds=0.3)


def order_of(source, functions, forbidden=()):
    """`functions` has names, or maps them to what is known of each. All are in hw.py."""
    if not isinstance(functions, dict):
        functions = {name: Graded("hw") for name in functions.split()}
    files = {"hw.py": f"import numpy as np\n{textwrap.dedent(source)}".encode()}
    available = ["numpy", "scipy"]
    return Load(files, {"hw": "hw.py"}, {}, functions, available, [*forbidden], 1 << 20, 256 << 20)


def outcome(host, function, *arguments, stand_ins=()):
    """The value or the fault of one call in a new process."""
    with contextlib.closing(host.open(Begin(function, 5, [*stand_ins]))) as session:
        reply = session.call(Call(function, encode([*arguments])))
    return reply.fault or decode(reply.data)


@pytest.fixture(scope="session")
def server():
    with contextlib.closing(ForkServer()) as server:
        yield server


@pytest.fixture
def confined(server):
    server.protect([], ["numpy", "scipy"])
    with contextlib.ExitStack() as hosts:

        def make(source, functions="f", reference=None, forbidden=()):
            end = time.monotonic() + 300
            answers = reference and ConfinedHost(
                order_of(reference, functions), LIMITS, end, server
            )
            order = order_of(source, functions, forbidden)
            host = ConfinedHost(order, LIMITS, end, server, answers, width=2)
            return hosts.enter_context(contextlib.closing(host))

        yield make


@pytest.fixture
def plain():
    with contextlib.ExitStack() as hosts:

        def make(source, functions="f", reference=None, forbidden=()):
            order = order_of(source, functions, forbidden)
            order.reference = order_of(reference, functions).files if reference else {}
            host = PlainHost(order, LIMITS, time.monotonic() + 300)
            return hosts.enter_context(contextlib.closing(host))

        yield make


@pytest.fixture(params=["confined", "plain"])
def any_host(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def starter(tmp_path_factory):
    """The assignment of `grader new`, with its bank drawn."""
    folder = tmp_path_factory.mktemp("starter") / "course"
    assert cli("new", folder).returncode == 0
    assert "Score: 100 / 100" in cli("grade", "reference", cwd=folder).stdout
    return folder
