import contextlib
import json
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from distributed import Client, LocalCluster
from distributed.comm import CommClosedError

from grader.cohort.batch import run_batch
from grader.errors import Refusal
from tests.cohort.course import RIGHT
from tests.cohort.exports import everything, write_class
from tests.support import ROOT


def test_a_cluster_that_loses_a_worker_gives_the_same_output(course, graded, tmp_path):
    out, done, killed = tmp_path / "out", threading.Event(), []
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    # The workers' cache is their own, so they have nothing but what they are sent.
    environment = {"XDG_CACHE_HOME": str(tmp_path / "remote")}
    with LocalCluster(
        n_workers=2, threads_per_worker=2, env=environment, local_directory=str(tmp_path), **options
    ) as cluster:

        def kill_a_busy_worker():
            while not done.is_set() and not killed:
                for nanny in cluster.workers.values():
                    state = cluster.scheduler.workers.get(nanny.worker_address)
                    worker = psutil.Process(nanny.pid)
                    if state and state.processing and worker.children():
                        worker.kill()
                        killed.append(worker.pid)
                        break
                time.sleep(0.01)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        try:
            run_batch(course, graded.export, out, scheduler=cluster.scheduler_address)
        finally:
            done.set()
            killer.join()
        assert not [name for name in cluster.scheduler.worker_plugins if "numgrade" in name]
    assert killed
    assert [*(tmp_path / "remote").rglob("fit.bank")]
    assert everything(out) == everything(graded.out)


def test_a_wrong_address_is_refused(course, graded, tmp_path):
    with pytest.raises(Refusal, match="--scheduler: cannot reach"):
        run_batch(course, graded.export, tmp_path, scheduler="nonsense://127.0.0.1:1")


@contextlib.contextmanager
def separate_cluster(folder, without_numgrade=None):
    """A scheduler's process and its address, once its one worker has joined."""
    file = folder / "scheduler.json"

    def start(role, *options):
        block = "sys.modules['grader'] = None; " * (role == without_numgrade)
        code = f"import sys; {block}from distributed.cli.dask_{role} import main; main()"
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-c", code, *local, "--scheduler-file", file, *options]
        process = stack.enter_context(subprocess.Popen(command, cwd=ROOT))
        stack.callback(process.kill)
        return process

    with contextlib.ExitStack() as stack:
        scheduler = start("scheduler", "--port", "0")
        start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", folder)
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(1, timeout=60)
        yield scheduler, json.loads(file.read_text())["address"]


@pytest.fixture
def uploads(tmp_path):
    return write_class(tmp_path / "uploads", {f"student{n}": RIGHT for n in range(40)})


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_lost_scheduler_gets_one_line(course, uploads, tmp_path, ending):
    out = tmp_path / "out"
    with separate_cluster(tmp_path) as (scheduler, address):
        command = [sys.executable, "-m", "grader", "batch", uploads, "--out", out]
        command += ["--assignment", course.folder, "--scheduler", address]
        with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as batch:
            while batch.poll() is None and not any(out.glob("submissions/*/results.json")):
                time.sleep(0.02)
            scheduler.send_signal(ending)
            said = batch.stderr.read()
    assert said == "grader: The Dask scheduler was lost. Run the same command again to resume.\n"


def test_a_result_that_cannot_be_fetched_does_not_hang(course, uploads, tmp_path, monkeypatch):
    async def cut_off(*arguments, **keywords):
        raise CommClosedError

    monkeypatch.setattr(Client, "_gather", cut_off)
    with separate_cluster(tmp_path) as (_, address), pytest.raises(Refusal, match="was lost"):
        run_batch(course, uploads, tmp_path / "out", scheduler=address)


@pytest.mark.parametrize("role", ["scheduler", "worker"])
def test_a_cluster_without_numgrade_is_refused_and_keeps_nothing(course, uploads, tmp_path, role):
    with separate_cluster(tmp_path, without_numgrade=role) as (_, address):
        with pytest.raises(Refusal, match="scheduler and each worker need numgrade"):
            run_batch(course, uploads, tmp_path / "out", scheduler=address)
        with Client(address, set_as_default=False) as client:
            kept = client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.worker_plugins])
    assert not [name for name in kept if "numgrade" in name]
