"""Grading on a Dask cluster, whose machines share no disk with this one."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import threading
import uuid
from collections.abc import Awaitable, Iterator
from concurrent.futures import CancelledError, Future

from distributed import Client, KilledWorker, Worker, WorkerPlugin, get_worker
from distributed.comm import CommClosedError

from ..assignment import Assignment
from ..errors import Refusal
from ..files import unpacked
from ..result import Result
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


async def _fetch(remote: Awaitable[Result]) -> Result:
    return await remote


class ClusterCrew:
    def __init__(self, assignment: Assignment, trusted: bool, address: str) -> None:
        self._assignment, self._name = assignment, f"numgrade-{uuid.uuid4().hex}"
        for logger in ("distributed.client", "distributed.batched"):
            logging.getLogger(logger).setLevel(logging.CRITICAL)  # a lost link logs tracebacks
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise Refusal(f"--scheduler: cannot reach {address} ({error}).") from None
        shipment = _Shipment(assignment, trusted)
        try:
            self._client.run_on_scheduler(engine_digest)  # it has to unpickle each task too
            self._client.register_plugin(shipment, name=self._name)
        except Exception as error:  # a worker's ImportError arrives as a bare Exception
            self.close()  # the scheduler keeps even a plugin that failed, for each new worker
            raise Refusal(
                f"The Dask cluster could not take the assignment ({error}). "
                "Its scheduler and each worker need numgrade."
            ) from None

    def width(self) -> int:
        with self._connected():
            return max(sum(self._client.nthreads().values()), 1)

    def submit(self, upload: bytes) -> Future[Result]:
        with self._connected():
            remote = self._client.submit(_grade, self._name, upload, pure=False)
            loop = self._client.loop.asyncio_loop  # type: ignore[union-attr]
            # The futures of Dask's own executor never finish if fetching a result fails.
            return asyncio.run_coroutine_threadsafe(_fetch(remote), loop)

    def result(self, future: Future[Result], upload: bytes) -> Result:
        with self._connected():
            try:
                return future.result()
            except KilledWorker:  # Dask has already tried other workers
                return fault(self._assignment, "Every Dask worker that tried to grade it died.")

    def close(self) -> None:
        # It fails if the scheduler is gone or a worker never had the plugin, and neither matters.
        with self._client, contextlib.suppress(Exception), self._connected():
            self._client.unregister_worker_plugin(self._name)

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        """A request can fail before the client has noticed that the scheduler is gone."""
        lost = Refusal("The Dask scheduler was lost. Run the same command again to resume.")
        if self._client.status != "running":
            raise lost
        try:
            yield
        except Exception as error:
            broken = isinstance(error, CancelledError | CommClosedError)
            if broken or self._client.status != "running":
                raise lost from None
            raise
