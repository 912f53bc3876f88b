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
from msgspec import msgpack

from ..assignment import Assignment
from ..errors import Refusal
from ..files import unpacked
from ..pool import GraderPool, GradingRequest, PoolGrader, fault_result
from ..result import Result
from .store import engine_digest

CONNECT_SECONDS = 10
_ONE_SUITE = threading.Lock()  # unittest suites keep state in their modules


class _AssignmentPlugin(WorkerPlugin):
    """The frozen assignment. The scheduler hands it to each worker, even one that joins later."""

    def __init__(self, assignment: Assignment, trusted: bool) -> None:
        self.files, self.units = assignment.frozen_files(), ",".join(assignment.units)
        self.trusted, self.engine = trusted, engine_digest()
        self.is_suite = bool(assignment.settings.suite)
        self.graders: dict[int, PoolGrader] = {}

    def setup(self, worker: Worker) -> None:
        self.folder, self.same_engine = unpacked(self.files), self.engine == engine_digest()

    def teardown(self, worker: Worker) -> None:
        for grader in list(self.graders.values()):
            grader.close()

    def grade(self, request: GradingRequest) -> Result:
        if not self.same_engine:
            raise Refusal("A Dask worker has another version of numgrade. Install this one there.")
        thread = threading.get_ident()  # a fork server answers one caller at a time
        if thread not in self.graders:
            self.graders[thread] = PoolGrader(self.folder, self.units, self.trusted, [self.folder])
        with _ONE_SUITE if self.is_suite else contextlib.nullcontext():
            return self.graders[thread].grade(request)


def _grade(plugin_name: str, packed_request: bytes) -> Result:
    plugin = get_worker().plugins[plugin_name]
    assert isinstance(plugin, _AssignmentPlugin)
    return plugin.grade(msgpack.decode(packed_request, type=GradingRequest))


async def _fetch(remote: Awaitable[Result]) -> Result:
    return await remote


class DaskPool(GraderPool):
    """A pool whose graders are the threads of a cluster's workers."""

    def __init__(self, assignment: Assignment, trusted: bool, address: str) -> None:
        super().__init__(assignment, trusted)
        self._name = f"numgrade-{uuid.uuid4().hex}"
        for logger in ("distributed.client", "distributed.batched"):
            logging.getLogger(logger).setLevel(logging.CRITICAL)  # a lost link logs tracebacks
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise Refusal(f"--scheduler: cannot reach {address} ({error}).") from None
        plugin = _AssignmentPlugin(assignment, trusted)
        try:
            self._client.run_on_scheduler(engine_digest)  # it has to unpickle each task too
            self._client.register_plugin(plugin, name=self._name)
        except Exception as error:  # a worker's ImportError arrives as a bare Exception
            self.close()  # the scheduler keeps even a plugin that failed, for each new worker
            raise Refusal(
                f"The Dask cluster could not take the assignment ({error}). "
                "Its scheduler and each worker need numgrade."
            ) from None

    def close(self) -> None:
        # It fails if the scheduler is gone or a worker never had the plugin, and neither matters.
        with self._client, contextlib.suppress(Exception), self._connected():
            self._client.unregister_worker_plugin(self._name)

    def _width(self) -> int:
        with self._connected():
            return max(sum(self._client.nthreads().values()), 1)

    def _submit(self, request: GradingRequest) -> Future[Result]:
        with self._connected():
            # Dask would search a tuple's parts for tasks, so the request travels as bytes.
            remote = self._client.submit(_grade, self._name, msgpack.encode(request), pure=False)
            loop = self._client.loop.asyncio_loop  # type: ignore[union-attr]
            # The futures of Dask's own executor never finish if fetching a result fails.
            return asyncio.run_coroutine_threadsafe(_fetch(remote), loop)

    def _result(self, future: Future[Result], request: GradingRequest) -> Result:
        with self._connected():
            try:
                return future.result()
            except KilledWorker:  # Dask has already tried other workers
                return fault_result(self.assignment, "Every Dask worker that tried it died.")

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
