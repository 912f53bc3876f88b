"""The contents of `assignment.toml`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta, field

from .errors import AuthorError
from .files import list_tree

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FILE_NAME = "assignment.toml"
Python = Literal["3.10", "3.11", "3.12", "3.13"]
DEFAULT_PYTHON: Python = "3.10"  # that of Gradescope's default image
Visibility = Literal["visible", "hidden", "after_due_date", "after_published"]
Shown = Literal["nothing", "place", "fix"]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
NotNegative = Annotated[float, Meta(ge=0, le=1e6)]
Count = Annotated[int, Meta(ge=1)]
Percent = Annotated[float, Meta(ge=0, le=100)]


class Table(msgspec.Struct, forbid_unknown_fields=True):
    """A table of the file. An unknown key is refused, since it is usually a misspelt one."""


class Shares(Table):
    """How a function's points divide among the kinds of row that it has."""

    values: NotNegative = 16
    property: NotNegative = 7
    stability: NotNegative = 4
    conventions: NotNegative = 1


class Visibilities(Table):
    """When students see each kind of row."""

    public: Visibility = "visible"
    hidden: Visibility = "after_published"


class Hints(Table):
    """How much students are told."""

    repair: Shown = "place"  # of a small edit that makes a failing function pass


class Cases(Table):
    """Where cases come from, and how many there are."""

    public_seed: int = 0
    secret_seed_file: str = ".secret-seed"
    scale: Annotated[float, Meta(gt=0, le=100)] = 1.0


class Limits(Table):
    """What a submission may use."""

    call_seconds: Positive = 1.2
    total_seconds: Positive = 420
    memory_mb: Count = 256
    result_mb: Annotated[int, Meta(ge=1, le=100)] = 2


class Imports(Table):
    """The packages that a submission may use, and those that it may not."""

    available: list[str] = field(default_factory=lambda: ["numpy", "pandas", "scipy", "tqdm"])
    forbidden: list[str] = field(
        default_factory=lambda: ["sklearn", "statsmodels", "torch", "jax", "scipy.optimize"]
    )

    def __post_init__(self) -> None:
        """A package that is listed as available is no longer forbidden."""
        self.forbidden = [name for name in self.forbidden if name not in self.available]


class Late(Table):
    """The penalty for handing in late."""

    percent_per_day: Percent
    grace_minutes: NotNegative = 0
    max_percent: Percent = 100
    extension_hours: dict[str, NotNegative] = {}  # by email address or student id


class Attempts(Table):
    """How often a student may hand in."""

    limit: Count
    period_hours: Positive = 24


class Settings(Table):
    """The whole file."""

    format: Literal[1] = 1
    title: str = "Homework"
    reference: str = "reference"
    checks: str = "checks"
    suite: str | None = None
    given: list[str] = []  # files and folders that are handed out, and are there at grading
    python: Python = DEFAULT_PYTHON
    units: list[str] = []
    optional_units: list[str] = []
    points: Positive = 100
    weights: dict[str, NotNegative] = {}
    shares: Shares = field(default_factory=Shares)
    visibility: Visibilities = field(default_factory=Visibilities)
    hints: Hints = field(default_factory=Hints)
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
        problems = _problems(data, Settings, "")
        raise AuthorError(f"{path}: {next(problems, error)}") from None


def given_paths(folder: Path, settings: Settings) -> dict[str, Path]:
    """Each file that is handed out, by its path in the handout. It may lie with the reference."""
    if not settings.given:
        return {}
    reference, paths = folder / settings.reference, {}
    secret = [settings.suite or settings.checks, settings.cases.secret_seed_file, FILE_NAME]
    secret_paths = [(folder / name).resolve() for name in [*secret, *settings.data.values()]]
    for name in settings.given:
        found = (folder / name if (folder / name).exists() else reference / name).resolve()
        root = (reference if found.is_relative_to(reference.resolve()) else folder).resolve()
        if not found.exists() or root not in found.parents:
            raise AuthorError(
                f"{FILE_NAME}: `given` names {name}, which is no file or folder inside {folder} "
                "or inside its reference."
            )
        if any(found.is_relative_to(path) or path.is_relative_to(found) for path in secret_paths):
            raise AuthorError(
                f"{FILE_NAME}: `given` names {name}, which would hand out the checks, the seed, "
                "these settings or a file of [data]. Those stay secret."
            )
        for file in list_tree(found).values() if found.is_dir() else [found]:
            paths[Path(file).relative_to(root).as_posix()] = Path(file)
    return paths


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


_KINDS = {
    "FloatType": "a number",
    "IntType": "a whole number",
    "StrType": "text in quotes",
    "BoolType": "true or false",
    "ListType": "a list of names in quotes",
    "DictType": "a table",
    "StructType": "a table",
}
_BOUNDS = {"gt": "above", "ge": "from", "le": "up to"}


def _problems(value: Any, kind: Any, key: str) -> Iterator[str]:
    """What is wrong with a value that should be of type `kind`, each with the fix."""
    kind = _required(kind)
    if isinstance(value, dict) and hasattr(kind, "__struct_fields__"):
        fields = {entry.name: entry for entry in msgspec.structs.fields(kind)}
        for name, item in value.items():
            inner = f"{key}.{name}".lstrip(".")
            if name in fields:
                yield from _problems(item, fields[name].type, inner)
            else:
                yield f"unknown key `{inner}`. {_move(name) or choices(name, list(fields))}"
        for name, entry in fields.items():
            if entry.required and name not in value:
                yield f"`{key}.{name}` is missing. Add it under [{key}]."
    elif isinstance(value, dict) and get_origin(kind) is dict:
        for name, item in value.items():
            for problem in _problems(item, get_args(kind)[1], f"{key}.{name}"):
                yield f"`{name}` is under [{key}]. {_move(name)}" if _move(name) else problem
    else:
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError:
            yield f"`{key}` cannot be {_written(value)}. {_expected(kind)}"


def _required(kind: Any) -> Any:
    return get_args(kind)[0] if type(None) in get_args(kind) else kind


def _written(value: Any) -> str:
    return str(value) if isinstance(value, float) else msgspec.json.encode(value).decode()


def _expected(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return f"Use one of: {', '.join(map(_written, get_args(kind)))}."
    schema = msgspec.inspect.type_info(kind)
    words = [_KINDS[type(schema).__name__]]
    for name, word in _BOUNDS.items():
        if (bound := getattr(schema, name, None)) is not None:
            words.append(f"{word} {bound:,.0f}")
    return f"Write {' '.join(words)}."


def _move(name: str) -> str:
    """Where a key belongs, if it is one of the file's."""
    if name in Settings.__struct_fields__:
        return "Move it above the first table."
    for entry in msgspec.structs.fields(Settings):
        if name in getattr(_required(entry.type), "__struct_fields__", ()):
            return f"Move it under [{entry.name}]."
    return ""
