import json
import os
import signal
import subprocess
import sys
import time
import zipfile

import pytest

from grader.assignment import Assignment
from grader.cohort.batch import run_batch
from grader.errors import Refusal
from grader.report.gradescope import Carried, results_json
from tests.cohort.course import GRADIENT, LOSS, RIGHT, write_course
from tests.cohort.exports import (
    everything,
    listing,
    manifest,
    person,
    results,
    scores,
    table,
    write_class,
    write_export,
    zip_of,
)
from tests.support import ROOT, cli

ONE_FILE = LOSS + GRADIENT


def test_each_result_is_that_of_grading_alone(graded):
    for name, result in graded.alone.items():
        assert scores(graded.out)[name] == result.score
        assert results(graded.out, name) == json.loads(results_json(result))
    assert [name for name, score in scores(graded.out).items() if score == 100] == [
        "submission_1",
        "submission_8",
    ]


def test_grades_have_a_row_per_student_and_a_column_per_check(graded):
    rows = table(graded.out)
    checks = [row.name for row in graded.alone["submission_1"].rows]
    assert list(rows[0]) == ["name", "sid", "email", "submission", "score", *checks]
    assert [(row["name"], row["sid"]) for row in rows[:3]] == [
        ("Ada", "00123"),
        ("Zoë", "00124"),
        ("'=cmd|'/c calc'!A1", "'+1"),
    ]
    assert sum(float(rows[2][check]) for check in checks) == float(rows[2]["score"])


def test_unmatched_files_and_metadata_are_listed(graded):
    flagged = manifest(graded.out)["flagged"]
    assert "no metadata" in flagged["submission_8"][0]
    assert "no files" in flagged["submission_9"][0]
    assert (table(graded.out)[-1]["name"], table(graded.out)[-1]["score"]) == ("Ivy", "")


def test_the_diff_against_the_export_names_who_moved_and_where(graded):
    moves = {row["submission"]: row for row in table(graded.out, "changes.csv")}
    assert set(moves) == {f"submission_{number}" for number in range(2, 10)}
    result, move = graded.alone["submission_2"], moves["submission_2"]
    assert (float(move["before"]), float(move["change"])) == (100, result.score - 100)
    lost = {row.name: -row.max_score for row in result.rows if not row.score}
    assert {name: float(step) for name, step in list(move.items())[7:] if step} == lost
    assert moves["submission_8"]["before"] == moves["submission_9"]["after"] == ""


def test_the_diff_against_a_batch_follows_a_student_to_a_new_submission(course, graded, tmp_path):
    listings = {
        "submission_30": listing(person("Cy", "003")),
        "submission_10": listing(person("Ada", "00123")),
    }
    export = write_export(tmp_path, dict.fromkeys(listings, RIGHT), listings)
    run_batch(course, export, tmp_path / "out", against=graded.out)
    [move] = table(tmp_path / "out", "changes.csv")
    assert (move["name"], float(move["change"])) == ("Cy", 100 - graded.alone["submission_3"].score)
    assert "Zoë" in manifest(tmp_path / "out")["notes"][0]


def test_the_diff_says_when_the_banks_differ(graded, tmp_path, capsys):
    other = Assignment(write_course(tmp_path / "course", seed="another"))
    run_batch(
        other, write_class(tmp_path / "class", {"ada": RIGHT}), tmp_path / "out", against=graded.out
    )
    said = capsys.readouterr().out
    assert "graded on different cases" in said
    assert other.bank.digest in said and manifest(graded.out)["bank"] in said


def test_a_batch_does_not_differ_from_its_copy(course, graded, copy):
    run_batch(course, copy.export, copy.out, against=graded.out)
    assert (table(copy.out, "changes.csv"), manifest(copy.out)["notes"]) == ([], [])


def test_a_zip_gives_the_same_grades_as_its_folder(course, graded, copy, tmp_path):
    done = cli(
        "batch", zip_of(copy.export), "--out", tmp_path / "zipped", "--assignment", course.folder
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert everything(tmp_path / "zipped") == everything(graded.out)


def test_an_unchanged_rerun_grades_and_writes_nothing(course, copy, capsys):
    def stamps():
        return {path: path.stat().st_ino for path in copy.out.rglob("*") if path.name != ".lock"}

    before = stamps()
    run_batch(course, copy.export, copy.out)
    assert "Graded 0; 8 unchanged" in capsys.readouterr().out
    assert stamps() == before


def test_a_rerun_follows_changed_and_damaged_files(course, graded, copy, capsys):
    (copy.export / "submission_2" / "squares.py").write_text(LOSS)
    (copy.out / "submissions" / "submission_3" / ".record").write_bytes(b"damaged")
    (copy.out / "submissions" / "submission_4" / "results.json").write_text("{")
    run_batch(course, copy.export, copy.out)
    assert "Graded 2; 6 unchanged" in capsys.readouterr().out
    assert scores(copy.out)["submission_2"] == 100
    assert results(copy.out, "submission_4") == results(graded.out, "submission_4")


def test_changed_settings_regrade(tmp_path):
    folder, out = write_course(tmp_path / "course"), tmp_path / "out"
    students = write_class(tmp_path / "class", {"ada": RIGHT})
    run_batch(Assignment(folder), students, out)
    settings = folder / "assignment.toml"
    settings.write_text(settings.read_text().replace("points = 100", "points = 40"))
    run_batch(Assignment(folder), students, out)
    assert scores(out) == {"ada": 40}


def test_a_killed_batch_resumes_to_the_same_output(course, graded, tmp_path):
    out = tmp_path / "out"
    command = [sys.executable, "-m", "grader", "batch", graded.export, "--out", out]
    with subprocess.Popen([*command, "--assignment", course.folder], cwd=ROOT) as batch:
        while batch.poll() is None and len([*out.glob("submissions/*/results.json")]) < 2:
            time.sleep(0.005)
        batch.kill()
    assert batch.returncode == -signal.SIGKILL
    assert not (out / "batch.json").exists()
    finished = next(out.glob("submissions/*/results.json"))
    assert json.loads(finished.read_text())["tests"]
    finished.with_name(".results.json.1.partial").write_text("{")  # as if killed while writing
    run_batch(course, graded.export, out)
    assert everything(out) == everything(graded.out)


def test_a_folder_holds_any_kind_of_entry_and_bad_ones_affect_only_themselves(course, tmp_path):
    students = write_class(tmp_path / "class", {"ada": RIGHT, "huge": RIGHT})
    with (students / "huge" / "data.bin").open("wb") as file:
        file.truncate(65 << 20)
    (students / "bob.py").write_text(ONE_FILE)
    cells = [{"cell_type": "code", "source": ONE_FILE}]
    (students / "cy.ipynb").write_text(json.dumps({"cells": cells}))
    with zipfile.ZipFile(students / "di.zip", "w") as archive:
        archive.writestr("work/all.py", ONE_FILE)
    (students / "truncated.zip").write_bytes((students / "di.zip").read_bytes()[:-30])
    (students / "link").symlink_to(students / "ada")
    (students / os.fsdecode(b"jos\xe9")).mkdir()
    out = students / "graded"
    for _ in range(2):  # the second time, the output lies among the submissions
        run_batch(course, students, out)
        assert scores(out) == {
            **dict.fromkeys(["ada", "bob.py", "cy.ipynb", "di.zip", "huge"], 100),
            "jos\\udce9": 0,
            "link": None,
            "truncated.zip": None,
        }
    assert [row["name"] for row in table(out)][:2] == ["ada", "bob"]
    assert "links are not followed" in manifest(out)["flagged"]["link"][0]
    assert "could not be read" in manifest(out)["flagged"]["truncated.zip"][0]


def test_paths_and_damage_in_a_zip_stay_with_their_submission(course, tmp_path):
    path = tmp_path / "class.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("class/ada/all.py", ONE_FILE)
        archive.writestr("class/ada/../../../../escaped.py", "")
        archive.writestr("class/bob/all.py", ONE_FILE + "# intact")
        link = zipfile.ZipInfo("class/cy/all.py")
        link.external_attr = 0o120777 << 16
        archive.writestr(link, "../ada/all.py")
    path.write_bytes(path.read_bytes().replace(b"# intact", b"# broken"))
    run_batch(course, path, tmp_path / "out")
    assert scores(tmp_path / "out") == {"ada": 100, "bob": None, "cy": 0}
    assert not [*tmp_path.rglob("escaped.py")]


def test_a_submission_cannot_read_a_classmate(course, tmp_path):
    answer = tmp_path / "class" / "ada" / "squares.py"
    thief = {"squares.py": f"exec(open({str(answer)!r}).read())"}
    run_batch(
        course, write_class(tmp_path / "class", {"ada": RIGHT, "bob": thief}), tmp_path / "out"
    )
    assert scores(tmp_path / "out") == {"ada": 100, "bob": 0}


def test_a_process_that_dies_faults_one_submission_which_is_not_cached(course, tmp_path, capsys):
    fuse = tmp_path / "fuse"
    fuse.touch()
    # Trusted code can end the pool's process, as running out of memory would.
    fatal = f"""{LOSS}
import os
if os.path.exists({str(fuse)!r}) and os.getppid() != {os.getpid()}:
    if b"multiprocessing" in open(f"/proc/{{os.getppid()}}/cmdline", "rb").read():
        os.kill(os.getppid(), 9)
    os._exit(1)
"""
    students = write_class(
        tmp_path / "class", {"ada": {**RIGHT, "squares.py": fatal}, "bob": RIGHT}
    )
    run_batch(course, students, tmp_path / "out", trusted=True)
    assert scores(tmp_path / "out") == {"ada": None, "bob": 100}
    assert "grader failed" in manifest(tmp_path / "out")["flagged"]["ada"][0]
    fuse.unlink()
    run_batch(course, students, tmp_path / "out", trusted=True)
    assert "Graded 1; 1 unchanged" in capsys.readouterr().out
    assert scores(tmp_path / "out") == {"ada": 100, "bob": 100}


def test_policies_in_a_regrade(graded, tmp_path, capsys):
    policies = '[late]\npercent_per_day = 10\nextension_hours = {"0042" = 48, typo = 1}\n'
    assignment = Assignment(write_course(tmp_path / "course", policies + "[attempts]\nlimit = 1"))
    earlier = graded.alone["submission_2"]
    refused = json.loads(results_json(Carried(earlier.title, earlier.bank, earlier.rows)))
    kept = Carried(earlier.title, earlier.bank, earlier.rows, reason="grader_fault")
    on_time = json.loads(results_json(graded.alone["submission_1"]))
    listings = {
        "late": listing(person("Ada", "1"), results=on_time),
        "extended": listing(person("Bob", "2"), person("Cy", "42")),
        "undated": listing(person("Di", "4"), created="yesterday"),
        "refused": listing(person("Ed", "5"), results=refused),
        "faulted": listing(
            person("Flo", "6"),
            created="2027-01-01 00:00:00 Z",
            results=json.loads(results_json(kept)),
        ),
    }
    export, out = write_export(tmp_path, dict.fromkeys(listings, RIGHT), listings), tmp_path / "out"
    run_batch(assignment, export, out)
    assert scores(out) == {
        "late": 100,
        "extended": 100,
        "undated": 100,
        "faulted": 100,
        "refused": earlier.score,
    }
    assert "late policy was not applied" in capsys.readouterr().out

    run_batch(assignment, export, out, due="2027-02-01T12:00-05:00")
    assert scores(out) == {
        "late": 80,
        "extended": 100,
        "undated": 100,
        "faulted": 100,
        "refused": earlier.score,
    }
    assert results(out, "late")["score"] == 80
    assert "Graded 0; 5 unchanged" in capsys.readouterr().out
    assert set(manifest(out)["flagged"]) == {"late", "undated", "refused"}
    assert manifest(out)["notes"] == ["`late.extension_hours` matches no student for typo."]


def test_wrong_arguments_are_refused_with_the_fix(course, copy, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text").write_text("text")
    for path, options, words in [
        (tmp_path / "empty", {}, "no submissions"),
        (tmp_path / "text", {}, "neither a folder nor"),
        (copy.export / "submission_1", {}, "one student's work"),
        (copy.out, {}, "among the submissions"),
        (copy.export, {"against": copy.out}, "new folder"),
        (copy.export, {"against": tmp_path / "empty"}, "not a finished batch"),
        (copy.export, {"due": "2027-02-26T23:59"}, "with an offset"),
        (copy.export, {"due": "2027-02-26T23:59Z"}, r"needs a \[late\]"),
    ]:
        with pytest.raises(Refusal, match=words):
            run_batch(course, path, copy.out, **options)
    (copy.out / "batch.json").write_text('{"format": 2}')
    with pytest.raises(Refusal, match="has format 2"):
        run_batch(course, copy.export, copy.out)
