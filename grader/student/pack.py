"""Zipping the files to upload: the homework's, and whatever of the student's they use."""

from __future__ import annotations

import re
from pathlib import PurePosixPath

from ..files import write_atomically, zipped
from ..text import listed, printable
from ..upload.matching import Upload
from ..upload.sources import is_code
from .handout import FOLDER, load

ARCHIVE = "submission.zip"
_IMPORTS = re.compile(r"^[ \t]*(?:from[ \t]+\S+[ \t]+)?import[ \t]*(?:\([^)]*|.*)", re.MULTILINE)
_HANDED_OUT = {ARCHIVE, "README.md", "requirements.txt", "test_homework.py"}


def pack() -> int:
    upload = load().read()
    names = sorted(needed(upload))
    for notice in upload.notices:
        print(printable(notice))
    if not names:
        return 1
    on_disk = {name: (FOLDER / name).read_bytes() for name in names if (FOLDER / name).is_file()}
    write_atomically(
        FOLDER / ARCHIVE, zipped({name: upload.files[name] for name in names} | on_disk)
    )
    print(
        printable(
            f"Wrote {FOLDER / ARCHIVE}. Upload it to Gradescope. It holds:\n  " + "\n  ".join(names)
        )
    )
    if stubs := [name for name in names if b"raise NotImplementedError" in upload.files[name]]:
        print(printable(f"There are still unwritten functions in {listed(stubs, 20)}."))
    return int(bool(upload.absent))


def needed(upload: Upload) -> set[str]:
    chosen = set(upload.modules.values())
    unread = list(chosen)
    while unread:
        source = upload.files[unread.pop()].decode()
        imported = set(re.findall(r"\w+", " ".join(_IMPORTS.findall(source))))
        for name in upload.files.keys() - chosen - _HANDED_OUT:
            path = PurePosixPath(name)
            module = path.parent.name if path.stem == "__init__" else path.stem
            # A file in a folder is reached only if something names the folder, too.
            reachable = (
                not path.parent.name
                or path.parent.name in source
                or any(PurePosixPath(c).parent == path.parent for c in chosen)
            )
            if path.suffix == ".py" and module in imported and reachable:
                chosen.add(name)
                unread.append(name)
            elif not is_code(name) and re.search(rf"""['"/]{re.escape(path.name)}['"]""", source):
                chosen.add(name)
    return chosen
