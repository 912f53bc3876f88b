"""Zipping the files to upload: the homework's, and whatever of the student's they use."""

from __future__ import annotations

from ..files import write_atomically, zipped
from ..text import listed, printable
from .handout import ARCHIVE, FOLDER, load, needed


def pack() -> int:
    handout = load()
    upload = handout.read()
    too_new = handout.too_new(upload)
    names = sorted(needed(upload))
    for notice in too_new + upload.notices:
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
    return int(bool(upload.absent or too_new))
