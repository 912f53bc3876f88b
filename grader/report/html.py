"""Results as self-contained HTML. Templates escape everything that they are given."""

from __future__ import annotations

import base64
from itertools import groupby
from pathlib import Path

import jinja2

from ..result import Result
from ..text import points, printable
from .summary import summary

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


def fragment(result: Result, withheld: float = 0.0) -> str:
    """For a notebook cell."""
    return templates.get_template("fragment.html").render(result=result, withheld=withheld)


def page(result: Result, withheld: float, figures: list[tuple[str, bytes | str]]) -> str:
    """Each figure is a title with a PNG, or with the reason that there is none."""
    template = templates.get_template("page.html")
    return template.render(title=result.title, result=result, withheld=withheld, figures=figures)
