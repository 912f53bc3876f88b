"""What the manual prints is what the product does. The tutorial is run in test_authoring.py."""

import inspect
import re

import msgspec
import pytest

import grader
from grader.config import Settings
from tests.support import ROOT, cli, write_files

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_readme_shows_real_feedback():
    readme = page("README.md")
    path, units = re.search(r"grader grade (\S+) --units (\S+)", readme).groups()
    run = cli("grade", ROOT / path, "--units", units, env={"COLUMNS": "100"})
    picture = re.search(r"```text\n(.*?)```", readme, re.S)[1]
    assert re.search(r"line \d+", picture)
    assert picture in run.stdout


def test_the_recipes_validate(tmp_path):
    files = dict(re.findall(r"`(\S+\.py)`:\n\n```python\n(.*?)```", page("docs/recipes.md"), re.S))
    units = [name[len("checks/") : -len(".py")] for name in files if name.startswith("checks/")]
    write_files(tmp_path, {**files, "assignment.toml": f"units = {units}", ".secret-seed": "fixed"})
    run = cli("validate", "--quick", cwd=tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_api_page_names_every_function_and_option():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", page("docs/api.md")))))
    names = set(grader.__all__) - {"check"}  # that one is for students
    for function in filter(inspect.isfunction, [getattr(grader, name) for name in names]):
        parameters = inspect.signature(function).parameters.values()
        names |= {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
    assert names - words == set()


def test_the_configuration_page_names_every_key():
    keys = set()
    for field in msgspec.structs.fields(Settings):
        inner = getattr(field.type, "__struct_fields__", ())
        keys |= {f"{field.name}.{name}" for name in inner} or {field.name}
    named = re.findall(r"`([a-z_.]+?)(?:\.[A-Z]+)?`", page("docs/configuration.md"))
    assert keys - set(named) == set()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page(path)):
        target = path.parent / file if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", page(target).lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
