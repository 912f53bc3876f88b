"""Grading submissions for staff: the assignment, a way to run code, and the judge, put together."""

from __future__ import annotations

import traceback
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from .assignment import Assignment
from .judge.grade import Job, deadline, grade, load_order
from .result import Result
from .sandbox.confined import ConfinedHost
from .sandbox.forkserver import ForkServer
from .sandbox.host import Host
from .sandbox.libraries import evasion_notes, preload
from .upload.matching import Upload, read_upload
from .upload.sources import source_of


class Grader:
    """Grades uploads against one assignment, each in processes of its own."""

    def __init__(
        self,
        assignment: Assignment,
        server: ForkServer | None,
        secrets: Collection[Path] = (),
        width: int = 1,
    ) -> None:
        """Without a fork server, submissions are trusted and run unconfined."""
        self.assignment, self._server, self._width = assignment, server, width
        if server:
            imports = assignment.settings.imports
            allowed = [name for name in imports.available if name not in imports.forbidden]
            server.protect([*assignment.secrets, *secrets], allowed)
            preload(assignment.settings.imports.available)  # while the fork server does the same

    def read(self, path: Path) -> Upload:
        bank = self.assignment.bank
        return read_upload(path, bank.wanted(), bank.modules)

    def reference(self) -> Upload:
        """The whole of it, with any file that it reads, to answer for stand-ins."""
        modules = {item.module: item.file for item in self.assignment.bank.wanted()}
        files = {
            name: source_of(name, data).encode() if name.endswith(".ipynb") else data
            for name, data in self.assignment.reference_files.items()
        }
        return Upload(files, modules).with_given(self.assignment.given_files)

    def grade(
        self,
        upload: Upload,
        *,
        only: Collection[str] | None = None,
        draw: bool = False,
        find_repairs: bool = True,
        public_only: bool = False,
    ) -> Result:
        bank, settings = self.assignment.bank, self.assignment.settings
        if public_only:
            bank = bank.public()
        notes = evasion_notes(upload.files, settings.imports.forbidden)
        upload = upload.with_given(self.assignment.given_files)
        if settings.suite:
            from .suite.grade import grade_suite

            job = Job(upload, bank, settings)
            result = grade_suite(self.assignment.suite_files, job, self.host(upload))
        else:
            job = Job(upload, bank, settings, only, finds_repairs=find_repairs, new_host=self.host)
            result = grade(job, self.host(upload))
        result.staff_notes += notes
        if draw:
            self._add_pictures(result, upload)
        return result

    def _add_pictures(self, result: Result, upload: Upload) -> None:
        """The grade is final by now, and stands even if no picture can be made."""
        with_curves = {check.title for check in self.assignment.bank.checks if check.has_curve}
        rows = [row for row in result.rows if row.name in with_curves and row.failing_arguments]
        if not rows:
            return
        from .illustrate import picture

        with closing(self.host(upload)) as host:
            for row in rows:
                try:
                    row.picture = picture(row, self.assignment, host)
                except Exception:
                    result.staff_notes.append(f"{row.name}: {traceback.format_exc()}")

    def host(self, upload: Upload) -> Host:
        bank, settings = self.assignment.bank, self.assignment.settings
        order, limits, end = load_order(upload, bank, settings), settings.limits, deadline(settings)
        if self._server is None:
            from .sandbox.plain import PlainHost

            files = self.assignment.reference_files | self.assignment.given_files
            return PlainHost(replace(order, reference=files), limits, end)
        answers = replace(load_order(self.reference(), bank, settings), forbidden=[])
        reference = ConfinedHost(answers, limits, end + limits.total_seconds, self._server)
        return ConfinedHost(order, limits, end, self._server, reference, self._width)
