"""Making other people's text safe to show."""

import re

# Escape sequences, other control characters, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, limit: int = 20_000) -> str:
    shown = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text[:limit])
    return shown + "..." * (len(text) > limit)


def listed(names: list[str], limit: int = 6) -> str:
    if len(names) > limit:
        names = [*names[: limit - 1], f"{len(names) - limit + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def points(value: float) -> str:
    return f"{value:.3f}".rstrip("0").rstrip(".")
