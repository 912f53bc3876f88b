"""Grading on a Dask cluster, whose machines share no disk with this one."""

from __future__ import annotations

import contextlib
import threading
import uuid
from concurrent.futures import Future

from distributed import Client, KilledWorker, Worker, WorkerPlugin, get_worker

from ..course.assignment import Assignment
from ..course.locating import unpacked
from ..errors import Refusal
from ..results import Result
from .station import Station, engine_digest, fault

CONNECT_SECONDS = 10
_ONE_SUITE = threading.Lock()  # unittest suites keep state in their modules


class _Shipment(WorkerPlugin):
    """The frozen assignment. The scheduler hands it to each worker, even one that joins later."""

    def __init__(self, assignment: Assignment, trusted: bool) -> None:
        self.files, self.units = assignment.frozen_files(), ",".join(assignment.units)
        self.trusted, self.engine = trusted, engine_digest()
        self.is_suite = bool(assignment.settings.suite)
        self.stations: dict[int, Station] = {}

    def setup(self, worker: Worker) -> None:
        self.folder, self.same_engine = unpacked(self.files), self.engine == engine_digest()

    def teardown(self, worker: Worker) -> None:
        for station in list(self.stations.values()):
            station.close()

    def grade(self, upload: bytes) -> Result:
        if not self.same_engine:
            raise Refusal("A Dask worker has another version of numgrade. Install this one there.")
        thread = threading.get_ident()  # a spawner answers one caller at a time
        if thread not in self.stations:
            self.stations[thread] = Station(self.folder, self.units, self.trusted, [self.folder])
        with _ONE_SUITE if self.is_suite else contextlib.nullcontext():
            return self.stations[thread].grade(upload)


def _grade(shipment: str, upload: bytes) -> Result:
    plugin = get_worker().plugins[shipment]
    assert isinstance(plugin, _Shipment)
    return plugin.grade(upload)


class ClusterCrew:
    def __init__(self, assignment: Assignment, trusted: bool, address: str) -> None:
        self._assignment, self._name = assignment, f"numgrade-{uuid.uuid4().hex}"
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise Refusal(f"--scheduler: cannot reach {address} ({error}).") from None
        self._client.register_plugin(_Shipment(assignment, trusted), name=self._name)
        self._executor = self._client.get_executor(pure=False)

    def width(self) -> int:
        self._require_scheduler()
        return max(sum(self._client.nthreads().values()), 1)

    def submit(self, upload: bytes) -> Future[Result]:
        self._require_scheduler()
        return self._executor.submit(_grade, self._name, upload)

    def result(self, future: Future[Result], upload: bytes) -> Result:
        self._require_scheduler(lost=future.cancelled())
        if isinstance(future.exception(), KilledWorker):  # Dask has already tried other workers
            return fault(self._assignment, "Every Dask worker that tried to grade it died.")
        return future.result()

    def close(self) -> None:
        with self._client:
            if self._client.status == "running":
                self._client.unregister_worker_plugin(self._name)

    def _require_scheduler(self, lost: bool = False) -> None:
        if lost or self._client.status != "running":
            raise Refusal("The Dask scheduler was lost. Run the same command again to resume.")
