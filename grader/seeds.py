"""The secret from which a course's hidden cases are drawn."""

import contextlib
import os
from pathlib import Path

from .errors import AuthorError
from .locating import BUILT_IN, PACKAGE


def seed_path(folder: Path, name: str) -> Path:
    path = folder / Path(name).expanduser()
    usable = os.access(path, os.R_OK) if path.exists() else os.access(path.parent, os.W_OK)
    if folder != BUILT_IN or (usable and BUILT_IN.parent != PACKAGE):
        return path
    # An installed package is no place for a secret, and an upgrade would lose it.
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    return data / "numgrade" / path.name.lstrip(".")


def secret_seed(path: Path) -> str:
    """Makes one if there is none."""
    if not path.exists():
        import tempfile

        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".seed-") as draft:
            draft.write(os.urandom(16).hex() + "\n")
            draft.flush()
            with contextlib.suppress(FileExistsError):  # of two graders starting at once, one wins
                os.link(draft.name, path)
    if seed := path.read_text(encoding="utf-8-sig", errors="replace").strip():
        return seed
    raise AuthorError(f"The secret seed {path} is empty. Restore it, or delete it for a new one.")
