"""Results as self-contained HTML. Templates escape everything that they are given."""

from __future__ import annotations

import base64
from itertools import groupby
from pathlib import Path

import jinja2

from ..result import Result
from ..text import points, printable
from . import summary

templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
templates.filters.update(
    points=points,
    printable=printable,
    png=lambda data: "data:image/png;base64," + base64.b64encode(data).decode(),
    runs=lambda rows, key: [(k, list(g)) for k, g in groupby(rows, lambda row: getattr(row, key))],
)
templates.globals["summary"] = summary
Drawing = tuple[str, bytes | str]  # a title with a PNG, or with the reason that there is none


def fragment(result: Result, figures: list[Drawing]) -> str:
    """For a notebook cell."""
    return templates.get_template("fragment.html").render(result=result, figures=figures)


def page(result: Result, figures: list[Drawing]) -> str:
    template = templates.get_template("page.html")
    return template.render(title=result.title, result=result, figures=figures)
