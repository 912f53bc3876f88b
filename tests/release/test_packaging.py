"""The zip, the wheel, and the shape of the package."""

import json
import re
import shutil
import subprocess
import sys
import zipfile

from packaging.requirements import Requirement

from grader.config import tomllib
from grader.files import list_tree
from grader.release.handout import STUDENT_PARTS, engine_files
from grader.release.package import STAFF_PARTS
from tests.support import ROOT, cli, run_autograder

ENGINE = [path for path in (ROOT / "grader").rglob("*.py") if "checks" not in path.parts]


def test_the_scripts_are_executable_at_the_root_with_unix_line_ends(built):
    with zipfile.ZipFile(built / "autograder.zip") as archive:
        for name in ("setup.sh", "run_autograder"):
            assert archive.getinfo(name).external_attr >> 16 & 0o777 == 0o755
            assert b"\r" not in archive.read(name)
        assert not any("secret" in name for name in archive.namelist())


def test_the_zip_gives_the_reference_100_and_the_template_0_on_the_same_rows(
    autograder, assignment
):
    results = []
    for folder in ("reference", "student_template"):
        shutil.rmtree(autograder / "submission", ignore_errors=True)
        shutil.copytree(ROOT / folder, autograder / "submission")
        results.append(run_autograder(autograder))
    results.append(json.loads((autograder / "source" / "unfinished.json").read_text()))
    assert [result["score"] for result in results] == [100, 0, 0]
    assert len({tuple((t["name"], t["max_score"]) for t in r["tests"]) for r in results}) == 1
    assert results[0]["extra_data"]["bank"] == assignment.bank.digest
    assert list(results[0]["tests"][0]["extra_data"]) == [
        "unit",
        "function",
        "kind",
        "outcome",
        "mistake",
        "cases",
        "location",
    ]


def test_a_broken_install_leaves_results_that_blame_the_grader(autograder):
    (autograder / "venv").unlink()
    subprocess.run(
        ["bash", autograder / "run_autograder"],
        env={"AUTOGRADER_DIR": str(autograder)},
        capture_output=True,
    )
    results = json.loads((autograder / "results" / "results.json").read_text())
    assert {test["extra_data"]["outcome"] for test in results["tests"]} == {"error"}


def test_grading_with_a_built_zip_uses_its_bank(built, assignment, tmp_path):
    cli(
        "grade",
        "reference",
        "--assignment",
        built / "autograder.zip",
        "--json",
        tmp_path / "r.json",
    )
    results = json.loads((tmp_path / "r.json").read_text())
    assert (results["score"], results["extra_data"]["bank"]) == (100, assignment.bank.digest)


def test_the_wheel_has_one_package_and_grades_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    assert [p.name for p in (tmp_path / "site").iterdir() if "dist-info" not in p.name] == [
        "grader"
    ]
    assert (tmp_path / "site" / "grader" / "checks" / "bayes.py").exists()
    example = ROOT / "examples" / "submissions" / "in_loops"
    environment = {"PYTHONPATH": str(tmp_path / "site"), "XDG_DATA_HOME": str(tmp_path / "data")}
    run = cli("grade", example, "--units", "bayes", cwd=tmp_path, env=environment)
    assert "Score: 100 / 100" in run.stdout
    assert (tmp_path / "data" / "numgrade" / "secret-seed").exists()


def test_every_part_of_the_engine_is_on_an_allow_list():
    parts = {name.partition("/")[0] for name in list_tree(ROOT / "grader")}
    assert parts - {*STUDENT_PARTS, *STAFF_PARTS} == {"checks"}


def test_the_handouts_part_of_the_engine_imports_nothing_of_the_staffs():
    for name, source in engine_files(STUDENT_PARTS).items():
        if name.endswith(".py") and not name.startswith("grader/__"):
            dots = r"\." * name.count("/")
            for part in re.findall(rf"from {dots}(\w+)", source.decode()):
                assert part in STUDENT_PARTS or f"{part}.py" in STUDENT_PARTS, name


def test_the_zip_lists_every_package_that_the_engine_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    listed = {Requirement(line).name for line in lines if not line.startswith("#")}
    assert {Requirement(line).name for line in project["dependencies"]} - listed <= {"pytest"}


def test_the_engine_imports_nothing_of_the_built_in_homework():
    for path in ENGINE:
        if "starter" not in path.parts:
            dots = r"\." * len(path.relative_to(ROOT / "grader").parts)
            homework = rf"(?m)^\s*(from|import) (reference|grader\.checks|{dots}checks)\b"
            assert not re.search(homework, path.read_text(encoding="utf-8")), path
