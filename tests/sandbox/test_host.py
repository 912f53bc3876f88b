"""`Host.run` gives what a new process would have given, and says where a worker was lost."""

from grader.sandbox.host import Task
from grader.sandbox.protocol import Begin, Call
from grader.values.codec import decode, encode
from tests.sandbox.conftest import outcome


def task(function, *arguments, seconds=5):
    calls = [Call(function, encode([argument])) for argument in arguments]
    return Task(Begin(function, seconds), calls, results)


def results(session):
    return [reply.fault or decode(reply.data) for reply in session.collect()]


def test_state_that_a_check_leaves_reaches_no_other(any_host):
    host = any_host("seen = []\ndef f(x):\n    seen.append(x)\n    return len(seen)")
    assert host.run([task("f", 0, 0)] * 5, lambda counts: False) == [[1, 2]] * 5


def test_a_failure_from_state_that_cannot_be_seen_is_repeated_in_a_new_process(confined):
    host = confined("""
        import decimal
        def f(x):
            decimal.getcontext().prec += 1
            return decimal.getcontext().prec
    """)
    assert host.run([task("f", 0)] * 5, lambda digits: digits != [29]) == [[29]] * 5


def test_tasks_are_taken_only_when_they_can_start(confined):
    judged, known = [], []

    def tasks():
        for number in range(6):
            known.append(len(judged))
            yield Task(Begin("f", 5), task("f", number).calls, lambda s: judged.append(results(s)))

    confined("def f(x): return x").run(tasks(), lambda _: False)
    assert known == [0, 0, 1, 2, 3, 4]


def test_a_crash_is_traced_to_its_case_and_line_even_in_a_reused_process(any_host):
    host = any_host("import ctypes\ndef f(x):\n    return x or ctypes.string_at(0)")
    *passed, crashed = host.run([task("f", 1)] * 3 + [task("f", 1, 2, 0, 3)], lambda _: False)
    assert passed == [[1]] * 3
    assert crashed[:2] == [1, 2]
    assert "segmentation fault" in crashed[2].message
    assert [frame.line for frame in crashed[2].frames] == [4]


def test_a_hang_gives_its_line(any_host):
    host = any_host("def f(x):\n    while True: pass")
    [[fault]] = host.run([task("f", 0, seconds=0.1)], lambda _: True)
    assert (fault.kind, [frame.line for frame in fault.frames]) == ("timeout", [3])


def test_a_call_may_have_a_time_limit_of_its_own(any_host):
    host = any_host("""
        import time
        def f(seconds):
            end = time.process_time() + seconds
            while time.process_time() < end: pass
            return seconds
    """)
    calls = [Call("f", encode([0.6]), seconds=30), Call("f", encode([20]))]
    [[slow, stopped]] = host.run([Task(Begin("f", 0.02), calls, results)], lambda _: False)
    assert (slow, stopped.kind) == (0.6, "timeout")


def test_text_that_looks_like_a_stack_dump_changes_no_verdict(confined):
    host = confined("""
        import contextlib, os, stat
        def f():
            for descriptor in range(3, 20):
                with contextlib.suppress(OSError):
                    if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                        os.write(descriptor, b"Timeout (0:00:01)!")
    """)
    assert outcome(host, "f").kind == "garbled"


def test_after_a_restart_no_file_of_an_earlier_check_is_left(any_host):
    host = any_host("""
        import os
        def f(x):
            path = os.path.join(os.path.dirname(__file__), "note")
            found = os.path.exists(path)
            open(path, "w").close()
            return found
    """)
    assert host.run([task("f", 0, 0)], lambda _: False) == [[False, True]]
    host.restart()
    assert host.run([task("f", 0, 0)], lambda _: False) == [[False, True]]
