"""The contents of `assignment.toml`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from .errors import AuthorError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILE_NAME = "assignment.toml"
Visibility = Literal["visible", "hidden", "after_due_date", "after_published"]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
NotNegative = Annotated[float, Meta(ge=0, le=1e6)]
Count = Annotated[int, Meta(ge=1)]
Percent = Annotated[float, Meta(ge=0, le=100)]


class Table(msgspec.Struct, forbid_unknown_fields=True):
    pass


class Shares(Table):
    """How a function's points divide among the kinds of row that it has."""

    values: Positive = 16
    property: Positive = 7
    stability: Positive = 4
    conventions: Positive = 1


class Visibilities(Table):
    public: Visibility = "visible"
    hidden: Visibility = "after_published"


class Cases(Table):
    public_seed: int = 0
    secret_seed_file: str = ".secret-seed"
    scale: Annotated[float, Meta(gt=0, le=100)] = 1.0


class Limits(Table):
    call_seconds: Positive = 1.2
    total_seconds: Positive = 420
    memory_mb: Count = 256
    result_mb: Annotated[int, Meta(ge=1, le=100)] = 2


class Imports(Table):
    available: list[str] = field(default_factory=lambda: ["numpy", "pandas", "scipy", "tqdm"])
    forbidden: list[str] = field(
        default_factory=lambda: ["sklearn", "statsmodels", "torch", "jax", "scipy.optimize"]
    )


class Late(Table):
    percent_per_day: Percent
    grace_minutes: NotNegative = 0
    max_percent: Percent = 100
    extension_hours: dict[str, NotNegative] = {}  # by email address or student id


class Attempts(Table):
    limit: Count
    period_hours: Positive = 24


class Settings(Table):
    format: Literal[1] = 1
    title: str = "Homework"
    reference: str = "reference"
    checks: str = "checks"
    suite: str | None = None
    units: list[str] = []
    optional_units: list[str] = []
    points: Positive = 100
    weights: dict[str, Positive] = {}
    shares: Shares = field(default_factory=Shares)
    visibility: Visibilities = field(default_factory=Visibilities)
    cases: Cases = field(default_factory=Cases)
    limits: Limits = field(default_factory=Limits)
    imports: Imports = field(default_factory=Imports)
    data: dict[str, str] = {}  # files that checks ask for by name, with `grader.data_file`
    late: Late | None = None
    attempts: Attempts | None = None


def read_settings(folder: Path) -> Settings:
    path = folder / FILE_NAME
    try:
        text = path.read_text(encoding="utf-8-sig")
        data = tomllib.loads(text)
        return msgspec.convert(data, Settings)
    except FileNotFoundError:
        raise AuthorError(f"{folder} has no {FILE_NAME}. `grader new DIR` starts one.") from None
    except UnicodeError:
        raise AuthorError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise AuthorError(f"{path} is not valid TOML: {error}{_quoted(str(error), text)}") from None
    except msgspec.ValidationError as error:
        raise AuthorError(f"{path}: {_with_fix(str(error), data)}") from None


def choices(wrong: str, known: list[str]) -> str:
    import difflib

    if not known:
        return "There are none to choose from."
    nearest = difflib.get_close_matches(wrong, known, 1)
    return f"Did you mean `{nearest[0]}`?" if nearest else f"Use one of: {', '.join(known)}."


def _quoted(problem: str, text: str) -> str:
    """The line that the parser means, and the cause if it is one that is hard to see."""
    import unicodedata

    where = re.search(r"at line (\d+), column (\d+)", problem)
    if not where:
        return ""
    line = text.split("\n")[int(where[1]) - 1]
    found = line[int(where[2]) - 1 :][:1]
    fix = ""
    if not found.isascii():
        fix = f"\nType the {unicodedata.name(found, ascii(found))} there again in plain ASCII."
    elif "\\" in line:
        fix = "\nIn a path, write / in place of \\."
    return f"\n    {line}{fix}"


_PLAIN = {
    "`float`": "a number",
    "`int`": "a whole number",
    "`str`": "text in quotes",
    "`bool`": "true or false",
    "`array`": "a list",
    "`object`": "a table",
    "> 0.0": "above 0",
    ">= ": "of at least ",
    "<= ": "of at most ",
    ".0": "",
}


def _with_fix(problem: str, data: dict[str, Any]) -> str:
    """Adds what would have been accepted to one of msgspec's messages."""
    what, _, where = problem.partition(" - at `$.")
    key = where.rstrip("`")
    tables = dict(_schemas(msgspec.inspect.type_info(Settings), ""))
    schema = tables.get(key)
    if "unknown field" in what:
        wrong = what.partition("`")[2][:-1]
        fix = choices(wrong, [entry.name for entry in schema.fields] if schema else [])
        for known in tables:
            table, _, name = known.rpartition(".")
            if name == wrong:
                fix = f"Move it under [{table}]." if table else "Move it above the first table."
        return f"unknown key `{f'{key}.{wrong}'.lstrip('.')}`. {fix}"
    if "missing required field" in what:
        return f"`{key}.{what.split('`')[1]}` is missing. Add it under [{key}]."
    if values := getattr(schema, "values", None):
        wrong = f"cannot be {what.partition('value ')[2]}" if "enum value" in what else "is wrong"
        if what.endswith("got `str`"):
            wrong = "cannot be in quotes"
        return f"`{key}` {wrong}. Use one of: {', '.join(map(str, values))}."
    if key.endswith("[...]"):
        key = key.removesuffix("[...]")
        name = _culprit(data, key, problem)
        if name in tables:
            return f"`{name}` is under [{key}]. Move it above the first table."
        key += f".{name}"
    what = what.replace(" | null", "")
    for jargon, plain in _PLAIN.items():
        what = what.replace(jargon, plain)
    return f"`{key}` is wrong. {what}."


def _schemas(schema: Any, key: str) -> Iterator[tuple[str, Any]]:
    schema = getattr(schema, "types", [schema])[0]  # an optional table's own type
    yield key, schema
    for entry in getattr(schema, "fields", ()):
        yield from _schemas(entry.type, f"{key}.{entry.name}".lstrip("."))


def _culprit(data: dict[str, Any], key: str, problem: str) -> str:
    """msgspec does not say which entry of a free-form table it means, so each is tried alone."""
    table = data
    for part in key.split("."):
        table = table[part]
    for name, value in list(table.items()):
        table.clear()
        table[name] = value
        try:
            msgspec.convert(data, Settings)
        except msgspec.ValidationError as error:
            if str(error) == problem:
                break
    return name
