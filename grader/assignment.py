"""An assignment's units and sources, and its bank: cached, frozen or newly drawn."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import time
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from .authoring import hints
from .bank import SUITE, Bank, Unit, pack_unit, unit_path, unpack_unit
from .config import FILE_NAME, choices, given_paths, read_settings
from .errors import AuthorError, Refusal
from .files import cache_folder, read_tree, write_atomically
from .locating import FROZEN, PACKAGE
from .seeds import secret_seed, seed_path
from .upload.sources import module_files

if TYPE_CHECKING:
    from .authoring.discover import Homework, UnitSource

_SHAPES_THE_BANK = ("authoring", "kinds", "sandbox", "suite", "upload", "values")
_BANKS_KEPT = 20
_SECONDS_KEPT = 6 * 3600  # any younger bank stays too, since a batch may be using it
_TOP_LEVEL_IMPORT = re.compile(r"^(?:import|from) +(\w+\.)?(\w+)", re.MULTILINE)


class Assignment:
    """An assignment's folder, with the units that are on. Its parts are read when first needed."""

    def __init__(self, folder: Path, units: str | None = None) -> None:
        self.folder, self.settings = folder, read_settings(folder)
        settings = self.settings
        self.is_frozen = (folder / FROZEN).is_dir()
        self.confirms_hints = False  # the author says that every hint is true of this reference
        self.outdated_hints: dict[str, list[str]] = {}  # set aside when the bank is read
        self._checks_name = Path(settings.suite or settings.checks).as_posix()
        self.reference = self._subfolder("reference", settings.reference)
        if folder == PACKAGE / "bundled":  # in a wheel too, the checks are grader/checks
            settings.checks = str(PACKAGE / "checks")
            self.checks = Path(settings.checks)
        else:
            key = "suite" if settings.suite else "checks"
            self.checks = self._subfolder(key, self._checks_name)
        self.units = [SUITE] if settings.suite else self._chosen(units)

    def _subfolder(self, key: str, name: str) -> Path:
        path = self.folder / name
        if not path.is_dir() or self.folder not in path.resolve().parents:
            raise AuthorError(
                f"{FILE_NAME}: `{key}` must name a folder inside {self.folder}; {path} is not one."
            )
        return path

    def _chosen(self, option: str | None) -> list[str]:
        listed = list(dict.fromkeys(self.settings.units + self.settings.optional_units))
        for name in listed:
            if not (self.checks / f"{name}.py").is_file():
                present = [path.stem for path in sorted(self.checks.glob("[!_]*.py"))]
                raise AuthorError(
                    f"{FILE_NAME}: `units` names the unknown unit `{name}`. "
                    + choices(name, present)
                )
        chosen = self.settings.units
        if self.is_frozen:
            chosen = listed = [
                name for name in listed if unit_path(self.folder / FROZEN, name).exists()
            ]
        if option is not None:
            chosen = listed if option == "all" else [name.strip() for name in option.split(",")]
        for name in chosen:
            if name not in listed:
                raise Refusal(f"--units: there is no unit `{name}`. {choices(name, listed)}")
        if not chosen:
            raise AuthorError(f"{FILE_NAME}: `units` is empty. List the units to grade.")
        return [name for name in listed if name in chosen]

    @cached_property
    def sources(self) -> dict[str, bytes]:
        """The reference, checks, given files and data, by their paths in the assignment."""
        reference = self.reference.relative_to(self.folder).as_posix()
        files = {f"{reference}/{name}": data for name, data in self.reference_files.items()}
        files |= {f"{self._checks_name}/{n}": data for n, data in read_tree(self.checks).items()}
        for name, path in given_paths(self.folder, self.settings).items():
            files[path.relative_to(self.folder).as_posix()] = self.given_files[name]
        for key, name in self.settings.data.items():
            path = self.folder / name
            if not path.is_file() or not path.resolve().is_relative_to(self.folder):
                raise AuthorError(
                    f"{FILE_NAME}: `data.{key}` must name a file inside {self.folder}; "
                    f"{name} is not one."
                )
            files[Path(name).as_posix()] = path.read_bytes()
        return files

    @cached_property
    def reference_files(self) -> dict[str, bytes]:
        return read_tree(self.reference)

    @cached_property
    def modules(self) -> dict[str, str]:
        """The reference's Python files and notebooks, by the name of their module."""
        return module_files(self.reference_files)

    @cached_property
    def given_files(self) -> dict[str, bytes]:
        """What is handed out and stands beside student code, by its path there."""
        paths = given_paths(self.folder, self.settings)
        files = {name: path.read_bytes() for name, path in paths.items()}
        return self._suite_helpers() | files if self.settings.suite else files

    def _suite_helpers(self) -> dict[str, bytes]:
        """The suite's modules that the reference imports, and so that any solution may need."""
        helpers: dict[str, bytes] = {}
        unread = [data for name, data in self.reference_files.items() if name.endswith(".py")]
        while unread:
            for package, module in _TOP_LEVEL_IMPORT.findall(unread.pop().decode(errors="replace")):
                file, path = f"{package.replace('.', '/')}{module}.py", self.checks / f"{module}.py"
                is_known = file in helpers or file in self.reference_files
                if package in ("", f"{self._checks_name}.") and path.is_file() and not is_known:
                    helpers[file] = path.read_bytes()
                    unread.append(helpers[file])
        return helpers

    @cached_property
    def suite_files(self) -> dict[str, bytes]:
        """What a migrated suite finds in its working folder, beside the student's files."""
        reference = f"{self.reference.relative_to(self.folder).as_posix()}/"
        own = {name: data for name, data in self.sources.items() if not name.startswith(reference)}
        return own | self.given_files

    @cached_property
    def seed_path(self) -> Path:
        return seed_path(self.folder, self.settings.cases.secret_seed_file)

    @cached_property
    def secret_seed(self) -> str:
        return secret_seed(self.folder, self.seed_path)

    @cached_property
    def version(self) -> str:
        """Changes with anything that shapes the bank."""
        hypothesis = find_spec("hypothesis")
        assert hypothesis is not None
        assert hypothesis.origin is not None
        ingredients = [
            {name: data for name, data in self.sources.items() if Path(name).name != hints.FILE},
            [read_tree(PACKAGE / part) for part in _SHAPES_THE_BANK],
            [(PACKAGE / name).read_bytes() for name in ("bank.py", "diagnosis/misreadings.py")],
            self.settings.cases,
            self.settings.limits.call_seconds,
            self.settings.data,
            self.settings.given,
            self.settings.suite and (self.settings.visibility, self.settings.points),
            self.secret_seed,
            np.__version__,
            Path(hypothesis.origin).with_name("version.py").read_bytes(),
        ]
        return hashlib.sha256(msgspec.msgpack.encode(ingredients)).hexdigest()[:24]

    @cached_property
    def bank_folder(self) -> Path:
        return self.folder / FROZEN if self.is_frozen else cache_folder() / "banks" / self.version

    @cached_property
    def secrets(self) -> list[Path]:
        """What no worker may read."""
        stores = [self.folder / FROZEN] if self.is_frozen else [cache_folder(), self.seed_path]
        data = [self.folder / name for name in self.settings.data.values()]
        return [self.reference, self.checks, *stores, *data]

    @cached_property
    def bank(self) -> Bank:
        units: dict[str, tuple[Unit, str]] = {}
        for name in self.units:
            try:
                units[name] = unpack_unit(unit_path(self.bank_folder, name).read_bytes())
            except (OSError, ValueError) as error:
                if self.is_frozen:
                    raise Refusal(
                        f"The zip's bank is unusable ({error}). Build the zip again."
                    ) from None
        if missing := [name for name in self.units if name not in units]:
            units.update(zip(missing, map(unpack_unit, self._drawn(missing))))
        digest = hashlib.sha256("".join(units[name][1] for name in self.units).encode())
        modules = [name for name in self.modules if not name.startswith("_")]
        notebooks = [name for name in modules if self.modules[name].endswith(".ipynb")]
        drawn = [units[name][0] for name in self.units]
        bank = Bank(digest.hexdigest()[:16], drawn, modules, notebooks)
        self._check_names(bank)
        self._drop_unmet(bank)
        if not (self.is_frozen or self.confirms_hints):
            self.outdated_hints = hints.set_aside_outdated(bank, self.checks)
        return bank

    def unit_sources(self) -> list[UnitSource]:
        """Imports the reference and the checks, which plain grading never needs."""
        return [] if self.settings.suite else [self.unit_source(name) for name in self.units]

    def unit_source(self, name: str) -> UnitSource:
        return self.homework().unit(name)

    def homework(self) -> Homework:
        from .authoring.discover import homework

        return homework(self.folder, self.settings, self.bank_folder.name)

    def frozen_files(self) -> dict[str, bytes]:
        """All that grading needs, with the bank in place of the secret seed."""
        banks = {
            unit_path(Path(FROZEN), unit.name).as_posix(): pack_unit(unit)
            for unit in self.bank.units
        }
        return {FILE_NAME: (self.folder / FILE_NAME).read_bytes(), **self.sources, **banks}

    def _drawn(self, names: list[str]) -> list[bytes]:
        if self.settings.suite:
            from .suite.survey import survey

            units = [
                survey(self.suite_files, self.reference_files, self.given_files, self.settings)
            ]
        else:
            from .authoring.build import Recipe, build_units

            units = build_units(
                Recipe(self.folder, self.settings, self.secret_seed, self.version), names
            )
        packed = list(map(pack_unit, units))
        with contextlib.suppress(OSError):  # with a full disk, grading goes on without a cache
            for name, data in zip(names, packed):
                write_atomically(unit_path(self.bank_folder, name), data)
            _forget_old_banks(self.bank_folder.parent)
        return packed

    def _drop_unmet(self, bank: Bank) -> None:
        """A property that spans units is left out while one of them is off."""
        some_off = len(self.units) < len({*self.settings.units, *self.settings.optional_units})
        present = {*bank.functions, *bank.given}
        for unit in bank.units:
            unmet = [check for check in unit.checks if not present.issuperset(check.needs)]
            for check in unmet:
                if check.kind == "values" or not some_off:
                    absent = next(name for name in check.needs if name not in present)
                    raise AuthorError(
                        f'{self._checks_name}/{unit.name}.py: "{check.title}" calls {absent}, '
                        "which no unit that is on checks, so students would not have it. To hand "
                        "it out, add its file to `given`, or `# given` to its `def`."
                    )
            unit.checks = [check for check in unit.checks if check not in unmet]

    def _check_names(self, bank: Bank) -> None:
        if len(bank.functions) < sum(len(unit.functions) for unit in bank.units):
            raise AuthorError("Two units check functions of the same name. Rename one of them.")
        for item in bank.wanted():
            if item.file in self.given_files:
                raise AuthorError(
                    f"{FILE_NAME}: `given` would hand out {item.file}, which holds the solution. "
                    "Students get its template anyway; name only the other files."
                )
        for name in self.settings.weights.keys() - bank.functions.keys():
            code = b"\n".join(self.reference_files.values())
            forms = (
                f"def {name}(",
                f"class {name}(",
                f"class {name}:",
                f"\n{name} =",
                f'"{name} =',
            )
            # It may belong to a unit that is off.
            if not (name in self.reference_files or any(form.encode() in code for form in forms)):
                raise AuthorError(
                    f"{FILE_NAME}: `weights.{name}` is not in the reference. "
                    + choices(name, list(bank.functions))
                )


def _forget_old_banks(folder: Path) -> None:
    import shutil

    for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-_BANKS_KEPT]:
        if time.time() - os.path.getmtime(old) > _SECONDS_KEPT:
            shutil.rmtree(old, ignore_errors=True)
