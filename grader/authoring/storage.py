"""The bank on disk: a file for each unit, which is used only if it is whole."""

from __future__ import annotations

import hashlib
import zlib
from pathlib import Path

from msgspec import Raw, Struct, msgpack

from ..bank import Unit

FORMAT = 1


class _Stored(Struct):
    format: int
    digest: str
    checksum: int  # quicker to verify than the digest
    unit: Raw


def pack_unit(unit: Unit) -> bytes:
    body = msgpack.encode(unit)
    digest = hashlib.sha256(body).hexdigest()
    return msgpack.encode(_Stored(FORMAT, digest, zlib.crc32(body), Raw(body)))


def unpack_unit(data: bytes) -> tuple[Unit, str]:
    """The unit and its digest. Raises ValueError for a damaged file or another format."""
    stored = msgpack.decode(data, type=_Stored)
    if stored.format != FORMAT or zlib.crc32(stored.unit) != stored.checksum:
        raise ValueError("damaged, or made by another version of numgrade")
    return msgpack.decode(stored.unit, type=Unit), stored.digest


def unit_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.bank"
