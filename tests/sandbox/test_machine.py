"""A fault of the machine is the grader's, and a submission can neither fake nor cause one."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest

from grader.errors import MachineFault
from grader.sandbox.host import Task
from grader.sandbox.protocol import Begin, Call
from grader.values.codec import decode, encode
from tests.sandbox.conftest import outcome
from tests.support import ROOT

# As in a container, where a host cannot have a file system of its own.
WITHOUT_MOUNTS = [
    sys.executable,
    "-c",
    "import errno, os, sys, pyseccomp as s; f = s.SyscallFilter(s.ALLOW);"
    "f.add_rule(s.ERRNO(errno.EPERM), 'unshare'); f.load(); os.execvp(sys.argv[1], sys.argv[1:])",
]
either_disk = pytest.mark.parametrize("wrapper", [[], WITHOUT_MOUNTS], ids=["mounted", "watched"])


@pytest.fixture
def graded(starter, tmp_path):
    """Grades the starter's solution plus some source, and gives the outcomes and the screen."""

    def grade(wrapper, addition=""):
        source = (starter / "reference" / "regression.py").read_text() + textwrap.dedent(addition)
        (tmp_path / "regression.py").write_text(source)
        command = [*wrapper, sys.executable, "-m", "grader", "grade", tmp_path / "regression.py"]
        run = subprocess.run(
            [*command, "--json", tmp_path / "results.json"],
            cwd=starter,
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
            timeout=300,
        )
        if run.returncode == 77 or "unshare:" in run.stderr:
            pytest.skip("needs user namespaces")
        rows = json.loads((tmp_path / "results.json").read_text())["tests"]
        return {row["extra_data"]["outcome"] for row in rows}, " ".join(run.stdout.split())

    return grade


def on_a_disk(folder, options):
    """A wrapper under which TMPDIR is a small disk that nothing else can see."""
    folder.mkdir()
    script = f'mount -t tmpfs -o {options} none {folder} || exit 77; TMPDIR={folder} exec "$@"'
    as_user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    return ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh", *as_user]


@pytest.mark.parametrize("inodes", [1, 2, 4, 5])
def test_a_disk_without_inodes_is_the_graders_fault(graded, tmp_path, inodes):
    outcomes, screen = graded(on_a_disk(tmp_path / "disk", f"nr_inodes={inodes}") + WITHOUT_MOUNTS)
    assert "error" in outcomes
    assert outcomes <= {"error", "passed"}
    assert "No space left on device" in screen


def test_a_full_disk_is_not_charged_to_code_that_writes_a_file(graded, tmp_path):
    addition = """
        _loss = loss
        def loss(w, X, y):
            with open("log", "wb", buffering=0) as log:
                log.write(bytes(1 << 16)), log.write(bytes(1 << 16))
            return _loss(w, X, y)
    """
    outcomes, screen = graded(on_a_disk(tmp_path / "disk", "size=32k") + WITHOUT_MOUNTS, addition)
    assert outcomes == {"error"}
    assert "space or inodes" in screen


@pytest.mark.skipif(os.geteuid() != 0, reason="the limit would count the user's other processes")
def test_a_low_limit_on_processes_is_enough_or_else_named(graded):
    assert graded(["prlimit", "--nproc=8"])[0] == {"passed"}
    outcomes, screen = graded(["prlimit", "--nproc=1"])
    assert outcomes == {"error"}
    assert "ulimit -u" in screen


def test_less_memory_than_promised_is_the_graders_fault(graded):
    addition = (
        "\n_loss = loss\ndef loss(*given): return np.empty(240 << 20, 'b').size and _loss(*given)"
    )
    outcomes, screen = graded(["prlimit", f"--as={300 << 20}"], addition)
    assert outcomes == {"error"}
    assert "MB of memory" in screen


def test_too_few_open_files_are_the_graders_fault(graded):
    outcomes, screen = graded(["prlimit", "--nofile=8"])
    assert outcomes == {"error"}
    assert "Too many open files" in screen


def killing(host, victim, times):
    """Runs a task during which its worker or its host gets SIGKILL from outside, as from the kernel."""
    kills = iter(range(times))

    def judge(session):
        pids = decode(session.collect()[0].data)
        if next(kills, None) is not None:
            os.kill(pids[victim], signal.SIGKILL)
            return session.call(Call("f", encode([5]))).fault
        return "unharmed"

    return host.run([Task(Begin("f", 5), [Call("f", encode([0]))], judge)], lambda _: False)


REPORTS_ITS_IDS = """
    import os, time
    def f(seconds):
        time.sleep(seconds)
        return {"worker": os.getpid(), "host": os.getppid()}
"""


@pytest.mark.parametrize("victim", ["worker", "host"])
def test_one_kill_costs_nothing_and_two_are_the_graders_fault(confined, victim):
    host = confined(REPORTS_ITS_IDS)
    assert killing(host, victim, 1) == ["unharmed"]
    with pytest.raises(MachineFault, match="SIGKILL"):
        killing(host, victim, 2)


def test_a_killed_plain_worker_is_the_graders_fault(plain):
    with pytest.raises(MachineFault, match="SIGKILL"):
        killing(plain(REPORTS_ITS_IDS), "worker", 2)


def test_a_kill_is_charged_to_a_submission_that_used_more_than_its_share(confined):
    host = confined(
        REPORTS_ITS_IDS + "    for _ in range(6): os.fork() or (time.sleep(60), os._exit(0))"
    )
    [fault] = killing(host, "worker", 2)
    assert "far more memory" in fault.message


@pytest.mark.parametrize(
    "attempt",
    [
        "raise OSError(28, 'No space left on device')",
        "raise BlockingIOError(11, 'Resource temporarily unavailable')",
        "raise OSError(24, 'Too many open files')",
        "raise MemoryError",
        "os._exit(9)",
        "os._exit(137)",
        "os.kill(os.getpid(), 9)",
        "resource.setrlimit(resource.RLIMIT_CPU, (0, 0)); os._exit(0)",
        "assert not ctypes.CDLL(None).prctl(1, 9, 0, 0, 0)",
        "ctypes.CDLL(None).syscall(56, 9, 0, 0, 0, 0) or os._exit(0); time.sleep(0.2); os._exit(0)",
        "os.closerange(3, 99); time.sleep(5)",
        "[open(os.devnull) for _ in range(300)]",
    ],
)
def test_a_submission_cannot_pass_itself_off_as_the_machine(confined, attempt):
    host = confined(f"import ctypes, os, resource, time\ndef f():\n    {attempt}")
    assert outcome(host, "f").kind in ("exception", "memory", "crash")


def test_a_top_level_that_keeps_workers_from_starting_is_the_submissions_fault(confined):
    host = confined("import resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (1, 1))\nf = int")
    assert outcome(host, "f").kind == "crash"


@either_disk
@pytest.mark.parametrize(
    "writing",
    [
        "open(str(time.time_ns()), 'wb').write(bytes(1 << 20)), time.sleep(0.002)",
        "[os.mkdir(f'{time.time_ns()}-{each}') for each in range(40)], time.sleep(0.002)",
    ],
    ids=["bytes", "inodes"],
)
def test_a_submission_that_fills_its_folder_fails_alone(graded, wrapper, writing):
    addition = f"""
        import os, time
        _gradient = loss_gradient
        def loss_gradient(*given):
            for _ in range(400):
                {writing}
            return _gradient(*given)
    """
    outcomes, screen = graded(wrapper, addition)
    assert outcomes == {"passed", "failed"}
    assert "No space left" in screen or "more than the limit of 128 MB or 4096 files" in screen


def test_what_a_submission_writes_takes_nothing_from_its_neighbours_disk(graded, tmp_path):
    addition = """
        import os, tempfile
        with open(os.path.join(tempfile.gettempdir(), "large"), "wb") as large:
            large.write(bytes(20 << 20))
        for number in range(200):
            os.mkdir(os.path.join(tempfile.gettempdir(), str(number)))
    """
    outcomes, screen = graded(on_a_disk(tmp_path / "disk", "size=64k,nr_inodes=8"), addition)
    assert outcomes == {"passed"}
    assert "skipped" not in screen


def test_a_home_that_cannot_be_written_does_not_stop_grading(graded, tmp_path):
    wrapper = on_a_disk(tmp_path / "home", "ro")
    variables = ["env", "-u", "XDG_CACHE_HOME", "-u", "TMPDIR", f"HOME={tmp_path / 'home'}"]
    assert graded(wrapper + variables)[0] == {"passed"}
