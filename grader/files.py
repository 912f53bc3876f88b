"""Writing files whole or not at all, and reading folders of source."""

import contextlib
import io
import os
import sys
from collections.abc import Collection
from pathlib import Path
from types import ModuleType


def write_atomically(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # /dev/stdout and the like must not be replaced
        path.write_bytes(data)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def list_tree(folder: Path) -> dict[str, str]:
    """The files under a trusted folder by relative path, without caches and hidden files."""
    files = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
        prefix = parent[len(str(folder)) + 1 :].replace(os.sep, "/")
        for name in names:
            if name[0] != ".":
                files[f"{prefix}/{name}" if prefix else name] = os.path.join(parent, name)
    return dict(sorted(files.items()))


def read_tree(folder: Path) -> dict[str, bytes]:
    files = {}
    for name, path in list_tree(folder).items():
        with open(path, "rb") as file:
            files[name] = file.read()
    return files


def import_folder(name: str, folder: str | Path) -> ModuleType:
    """Makes a trusted folder the package `name`, in place of any package of that name."""
    for loaded in [module for module in sys.modules if module.partition(".")[0] == name]:
        del sys.modules[loaded]
    package = sys.modules[name] = ModuleType(name)
    package.__path__ = [str(folder)]
    return package


def cache_folder() -> Path:
    """Private, because banks hold the hidden cases."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    with contextlib.suppress(OSError):  # grading goes on without a cache
        (base / "numgrade").mkdir(0o700, parents=True, exist_ok=True)
    return base.absolute() / "numgrade"


def unpacked(files: dict[str, bytes]) -> Path:
    """A folder in the cache that holds these files."""
    import hashlib

    from msgspec import msgpack

    folder = cache_folder() / "frozen" / hashlib.sha256(msgpack.encode(files)).hexdigest()[:24]
    for name, data in files.items():
        path = folder / name
        is_there = path.is_file() and path.read_bytes() == data
        if not is_there and path.resolve().is_relative_to(folder.resolve()):
            write_atomically(path, data)
    return folder


def zipped(files: dict[str, bytes], executable: Collection[str] = ()) -> bytes:
    """The same files always give the same bytes."""
    import zipfile

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3  # Unix, so that the mode counts
            entry.external_attr = (0o100755 if name in executable else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
