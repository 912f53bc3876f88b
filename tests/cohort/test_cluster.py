import threading
import time

import psutil
import pytest
from distributed import LocalCluster

from grader.cohort.batch import run_batch
from grader.errors import Refusal
from tests.cohort.exports import everything


def test_a_cluster_that_loses_a_worker_gives_the_same_output(bayes, graded, tmp_path):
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
            run_batch(bayes, graded.export, out, scheduler=cluster.scheduler_address)
        finally:
            done.set()
            killer.join()
        assert not [name for name in cluster.scheduler.worker_plugins if "numgrade" in name]
    assert killed
    assert [*(tmp_path / "remote").rglob("bayes.bank")]
    assert everything(out) == everything(graded.out)


def test_a_wrong_address_is_refused(bayes, graded, tmp_path):
    with pytest.raises(Refusal, match="--scheduler: cannot reach"):
        run_batch(bayes, graded.export, tmp_path, scheduler="nonsense://127.0.0.1:1")
