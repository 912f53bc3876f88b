"""Which parts of a submission each graded function can reach. Nothing here runs its code."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from ..bank import Function
from ..upload.matching import Upload
from .definitions import IMPORTS, Definition, SourceFile, is_text

MAX_SEARCHED_NODES = 2_500  # of one function with its helpers; the nearest come first


class SourceIndex:
    """A submission's files, and which of their definitions each graded function can reach."""

    def __init__(self, upload: Upload, functions: Iterable[Function]) -> None:
        self.upload = upload
        self._homes = {item.name: upload.modules.get(item.module) for item in functions}
        self._files: dict[str, SourceFile] = {}
        self._reached: dict[str, list[Definition]] = {}
        self._imports: dict[SourceFile, list[SourceFile]] = {}
        self._made: dict[ast.stmt, list[Definition]] = {}
        self._by_stem: dict[str, list[str]] = {}
        for path in upload.files:
            if path.endswith(".py"):
                stem = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
                self._by_stem.setdefault(stem, []).append(path)
        for module, path in upload.modules.items():
            self._by_stem[module.rpartition(".")[2]] = [path]

    def is_graded(self, file: SourceFile, name: str) -> bool:
        return self._homes.get(name) == file.name

    def source_of(self, function: Function) -> tuple[SourceFile, ast.FunctionDef] | None:
        """None unless the last statement of its file that binds the name is a plain `def`."""
        home = self._homes[function.name]
        for statement in reversed(self._file(home).statements if home else []):
            if home and isinstance(statement, ast.FunctionDef) and statement.name == function.name:
                return self._file(home), statement
            aliases = statement.names if isinstance(statement, IMPORTS) else []
            imported = [alias.asname or alias.name for alias in aliases]
            if _binds(statement, function.name) or function.name in imported:
                return None
        return None

    def reached_by(self, function: Function) -> list[Definition]:
        """Its own code and its private helpers, nearest first. Other graded code is left out."""
        if function.name not in self._reached:
            self._reached[function.name] = self._search_from(function)
        return self._reached[function.name]

    def _search_from(self, function: Function) -> list[Definition]:
        home = self._homes[function.name]
        if home is None:
            return []
        file = self._file(home)
        found = _script_lines(file) if function.is_script else []
        room = MAX_SEARCHED_NODES - sum(len(lines.parents) for lines in found)
        if room < 0:
            return []
        pending = [(file, name) for lines in found for name in lines.mentions]
        pending.append((file, function.name))
        seen = set[tuple[str, int]]()
        for where, name in pending:
            for owner, statement in self._bindings(where, name):
                is_other = self.is_graded(owner, name) and name != function.name
                is_listed = function.is_script and owner is file and not _defines(statement)
                if is_other or is_listed or (owner.name, statement.lineno) in seen:
                    continue
                seen.add((owner.name, statement.lineno))
                bases = getattr(statement, "bases", [])
                pending += [(owner, base.id) for base in bases if isinstance(base, ast.Name)]
                for definition in self._made.setdefault(statement, _definitions(owner, statement)):
                    if len(definition.parents) <= room:
                        found.append(definition)
                        room -= len(definition.parents)
                        pending += [(owner, mentioned) for mentioned in definition.mentions]
        return found

    def _bindings(self, file: SourceFile, name: str) -> list[tuple[SourceFile, ast.stmt]]:
        """The top-level statements that a name in a file may stand for."""
        aliases = (alias for node in file.imports for alias in node.names if alias.asname == name)
        if original := next((alias.name for alias in aliases), None):
            others = self._imported_by(file)[1:]
            return [(o, item) for o in others for item in o.statements if _binds(item, original)]
        for other in self._imported_by(file):
            if statements := [item for item in other.statements if _binds(item, name)]:
                return [(other, statements[-1])]
        return []

    def visible_functions(self, file: SourceFile) -> Iterator[tuple[SourceFile, ast.FunctionDef]]:
        """The submission's functions that the file can call by their bare names."""
        imported = {alias.name for node in file.imports for alias in node.names}
        for other in self._imported_by(file):
            for item in other.statements:
                if isinstance(item, ast.FunctionDef) and (
                    other is file or item.name in imported or "*" in imported
                ):
                    yield other, item

    def _imported_by(self, file: SourceFile) -> list[SourceFile]:
        """The file, and then the submission's files that it imports, directly or not."""
        if file in self._imports:
            return self._imports[file]
        files = self._imports[file] = [file]
        for importer in files:
            for node in importer.imports:
                dotted = [getattr(node, "module", None) or "", *(a.name for a in node.names)]
                for stem in ".".join(dotted).split("."):
                    known = map(self._file, self._by_stem.get(stem, [])[:3])
                    files += [other for other in known if other not in files]
        return files

    def _file(self, path: str) -> SourceFile:
        if path not in self._files:
            self._files[path] = SourceFile(path, self.upload.files[path].decode(errors="replace"))
        return self._files[path]


def _defines(statement: ast.stmt) -> bool:
    return isinstance(statement, (ast.FunctionDef, ast.ClassDef))


def _binds(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.Assign):
        return any(getattr(target, "id", None) == name for target in statement.targets)
    return getattr(statement, "name", None) == name


def _definitions(file: SourceFile, statement: Any) -> list[Definition]:
    if isinstance(statement, ast.ClassDef):
        methods = (item for item in statement.body if isinstance(item, ast.FunctionDef))
        return [Definition(file, f"{statement.name}.{item.name}", [item]) for item in methods]
    name = getattr(statement, "name", None) or ast.unparse(statement.targets[0])
    return [Definition(file, name, [statement])]


def _script_lines(file: SourceFile) -> list[Definition]:
    """Each run of top-level statements between a script's definitions."""
    runs = itertools.groupby(
        file.statements, lambda item: _defines(item) or isinstance(item, IMPORTS) or is_text(item)
    )
    return [Definition(file, "", list(run)) for skipped, run in runs if not skipped]
