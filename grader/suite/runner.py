"""The trusted process in which a suite runs, once. Nothing that a suite changes outlives it."""

from __future__ import annotations

import contextlib
import math
import os
import random
import resource
import sys
import traceback
import warnings
from typing import NoReturn

import numpy as np

from ..sandbox.protocol import Channel
from . import guards
from .bridge import Bridge
from .collecting import Cases, cases_in, discover
from .messages import Abandoned, Failure, Finished, Found, Order, Verdict, to_runner
from .modules import Importer
from .recording import Recorder, failure_from

MAX_DATA_BYTES = 4 << 30


def main(descriptor: int) -> NoReturn:
    channel = Channel(descriptor, descriptor)
    try:
        order = channel.receive(to_runner)
        assert isinstance(order, Order)
        _settle_in(order)
        _run(Bridge(order, channel))
    except BaseException as error:
        channel.send(Abandoned(Failure("".join(traceback.format_exception_only(error)).strip())))
    finally:
        os._exit(0)


def _settle_in(order: Order) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(null, standard)
    sys.stdin = open(os.devnull)  # noqa: SIM115
    _limit_resources(order.seconds)
    os.chdir(order.folder)
    suite = os.path.join(order.folder, order.suite)
    sys.path[:0] = [suite, order.folder]
    sys.argv, sys.dont_write_bytecode = ["run_tests.py"], True
    # A fork inherits the judge's modules, which may have the same names as the suite's.
    own = {name.removesuffix(".py") for name in os.listdir(suite) if name.endswith(".py")}
    own |= {order.suite.partition("/")[0], *order.plan.modules}
    for name in [name for name in sys.modules if name.partition(".")[0] in own]:
        del sys.modules[name]
    warnings.simplefilter("ignore")
    random.seed(0)
    np.random.seed(0)
    guards.answer_about_files(order)


def _limit_resources(seconds: float) -> None:
    """A small result, such as a range, can be expensive for the test that looks at it."""
    limits = {resource.RLIMIT_CPU: math.ceil(seconds) + 5, resource.RLIMIT_DATA: MAX_DATA_BYTES}
    for limit, value in limits.items():
        with contextlib.suppress(ValueError, OSError):  # it is lower already
            resource.setrlimit(limit, (value, value))
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as preference:
        preference.write("1000")  # if memory runs out, the judge must be the one to survive


def _run(bridge: Bridge) -> None:
    recorder = Recorder(bridge)
    if bridge.order.mode == "native":
        cases, tests, errors = discover(bridge.order.suite)
        bridge.channel.send(Found(tests, errors))
    else:
        guards.keep_student_files_out(bridge)
        if bridge.learning:
            guards.notice_patches(bridge)
        cases = _load(bridge)
    recorder.run(cases)
    bridge.channel.send(Finished(bridge.habits if bridge.learning else None))


def _load(bridge: Bridge) -> Cases:
    importer = Importer(bridge)
    sys.meta_path.insert(0, importer)
    files: dict[str, list[str]] = {}
    for test in bridge.order.plan.tests:
        files.setdefault(test.module, []).append(test.key)
    cases: Cases = {}
    for module, keys in files.items():
        bridge.stake(keys)
        failure = Failure("the test file does not define this test for your submission")
        try:
            found = cases_in(importer.load_test_file(module))
        except (Exception, SystemExit) as error:
            found, failure = {}, failure_from(error)
        for key in keys:
            if key in found:
                cases[key] = found[key]
            else:
                bridge.channel.send(Verdict(key, bridge.doomed.get(key, failure), fatal=True))
    return cases
