"""The secret from which a course's hidden cases are drawn.

The seed stays out of version control, so a colleague's clone lacks it. Its fingerprint is
committed in its place, and lets that clone refuse to draw other hidden cases.
"""

import contextlib
import hashlib
import os
import re
from pathlib import Path

from .errors import AuthorError
from .files import write_atomically
from .locating import BUILT_IN, PACKAGE

FINGERPRINT_FILE = "seed.fingerprint"
_EXPLANATION = "# Commit this file. It identifies the secret seed without giving it away.\n"


def seed_path(folder: Path, name: str) -> Path:
    path = folder / Path(name).expanduser()
    usable = os.access(path, os.R_OK) if path.exists() else os.access(path.parent, os.W_OK)
    if folder != BUILT_IN or (usable and BUILT_IN.parent != PACKAGE):
        return path
    # An installed package is no place for a secret, and an upgrade would lose it.
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    return data / "numgrade" / path.name.lstrip(".")


def secret_seed(folder: Path, path: Path) -> str:
    """The seed of the assignment in `folder`. One is made only if it has never had any."""
    record = folder / FINGERPRINT_FILE
    fix = (
        "Copy the seed there from the colleague who has it, or grade with their zip "
        "(--assignment autograder.zip). To change the hidden cases on purpose, delete "
        f"{FINGERPRINT_FILE} and commit the new one."
    )
    if not path.exists():
        if record.exists():
            raise AuthorError(f"The secret seed {path} is missing; git does not carry it. {fix}")
        _make_seed(path)
    seed = _text(path).strip()
    if not seed:
        raise AuthorError(f"The secret seed {path} is empty. Restore it, or delete it.")
    if record.exists() and set(re.findall(r"\b[0-9a-f]{16}\b", _text(record))) != {_digest(seed)}:
        raise AuthorError(
            f"The secret seed {path} is not the one that {FINGERPRINT_FILE} records, so it would "
            f"draw other hidden cases. {fix}"
        )
    if folder != BUILT_IN:  # anyone may try the built-in homework; it is recorded once it is built
        record_fingerprint(folder, seed)
    return seed


def record_fingerprint(folder: Path, seed: str) -> bool:
    """Says whether it wrote the file."""
    record = folder / FINGERPRINT_FILE
    if record.exists() or folder.is_relative_to(PACKAGE):
        return False
    try:
        write_atomically(record, f"{_EXPLANATION}{_digest(seed)}\n".encode())
    except OSError:  # an assignment in a read-only folder is still graded
        return False
    return True


def _make_seed(path: Path) -> None:
    import tempfile

    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".seed-") as draft:
        draft.write(os.urandom(16).hex() + "\n")
        draft.flush()
        with contextlib.suppress(FileExistsError):  # of two graders starting at once, one wins
            os.link(draft.name, path)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _digest(seed: str) -> str:
    return hashlib.sha256(f"fingerprint {seed}".encode()).hexdigest()[:16]
