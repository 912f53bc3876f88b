"""Which file is taken for which, and what is left unread. Nothing is graded here."""

import io
import json
import tracemalloc
import zipfile

import pytest

from grader.files import zipped
from grader.upload import matching, reading
from grader.upload.matching import Wanted, read_upload
from grader.upload.sources import fingerprint
from tests.support import notebook, write_files

WORK = "def mean(x):\n    return sum(x) / len(x)\n"
TEMPLATE = "def mean(x):\n    raise NotImplementedError\n"
STATS = Wanted("stats", ["mean"], fingerprint(TEMPLATE))


@pytest.fixture
def read(tmp_path):
    def upload(files, *wanted, reserved=()):
        write_files(tmp_path, files)
        return read_upload(tmp_path, list(wanted or [STATS]), list(reserved))

    return upload


def graded_source(upload, module="stats"):
    return upload.files[upload.modules[module]].decode()


def packed(files, method):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method) as written:
        for name, data in files.items():
            written.writestr(name, data)
    return archive.getvalue()


FORMS = {
    "capitalized": {"Stats.py": WORK},
    "downloaded twice": {"stats (1).py": WORK},
    "saved as text": {"stats.py.txt": WORK},
    "with a name of its own": {"final_v2.py": WORK},
    "BOM and CRLF": {"stats.py": "\ufeff" + WORK.replace("\n", "\r\n")},
    "cp1252 comment": {"stats.py": f"# café\n{WORK}".encode("cp1252")},
    "UTF-16": {"stats.py": f"# θ\n{WORK}".encode("utf-16")},
    "a UTF-16 notebook": {"hw.ipynb": notebook(WORK).encode("utf-16")},
    "cells renamed to .py": {"stats.py": notebook(WORK)},
    "cells downloaded as JSON": {"stats.py": TEMPLATE, "hw.ipynb.json": notebook(WORK)},
    "in a zip in a zip": {"a.zip": zipped({"b.ZIP": zipped({"stats.py": WORK.encode()})})},
    "in a bzip2 zip": {"hw.zip": packed({"stats.py": WORK}, zipfile.ZIP_BZIP2)},
    "in an LZMA zip": {"hw.zip": packed({"stats.py": WORK}, zipfile.ZIP_LZMA)},
    "in a folder named grader": {"grader/stats.py": WORK},
    "zipped in a folder named grader": {"hw.zip": zipped({"grader/stats.py": WORK.encode()})},
    "with clutter": {
        "stats.py": WORK,
        "__MACOSX/._stats.py": b"\0\5",
        ".ipynb_checkpoints/stats-checkpoint.py": "def mean(x): pass",
        "env/pyvenv.cfg": "",
        "env/lib/stats.py": "x = 1",
        "data.zip": "not a zip",
    },
    "zipped with an environment": {
        "hw.zip": zipped({"a/stats.py": WORK.encode(), "e/pyvenv.cfg": b"", "e/stats.py": b"x=1"})
    },
    "written by a cell": {"stats.ipynb": notebook(f"%%writefile stats.py\n{WORK}", "mean([1])")},
    "written by a cell, beside the template": {
        "stats.py": TEMPLATE,
        "hw.ipynb": notebook(f"%%writefile stats.py\n{WORK}", "%%bash\nls -l"),
    },
    "written by two cells that were run": {
        "stats.py": f"import math\n{WORK}",
        "hw.ipynb": notebook("%%file stats.py\nimport math", f"%%writefile -a stats.py\n{WORK}"),
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_the_work_is_found_without_a_warning(read, form):
    upload = read(FORMS[form])
    assert WORK in graded_source(upload)
    assert "%%" not in graded_source(upload)
    assert upload.notices == []


BULK = {
    "a large data file": lambda: {"data.csv": bytes(65 << 20)},
    "many plots": lambda: {f"plots/{n}.png": b"" for n in range(2001)},
    "many modules": lambda: {f"a/{n}.py": b"" for n in range(2001)},
    "deep folders": lambda: {"a/" * 20 + "x.txt": b""},
}


@pytest.mark.parametrize("in_zip", [False, True])
@pytest.mark.parametrize("bulk", BULK)
def test_what_lies_beside_the_code_is_passed_over_and_named(read, bulk, in_zip):
    files = {**BULK[bulk](), "z/stats.py": WORK.encode()}
    upload = read({"hw.zip": zipped(files)} if in_zip else files)
    assert graded_source(upload) == WORK
    assert [notice[:11] for notice in upload.notices] == ["Left unread"]
    assert sum(map(len, upload.files.values())) < 100
    assert len(upload.files) <= matching.MAX_FILES


def test_a_notebooks_outputs_do_not_count(read):
    cells = json.loads(notebook(WORK))
    cells["cells"][-1]["outputs"] = [{"text": "x" * (70 << 20)}]
    upload = read({"hw.ipynb": json.dumps(cells)})
    assert (WORK in graded_source(upload), upload.notices) == (True, [])


def test_the_data_that_the_code_names_is_read_first(read):
    plots = {f"{n}.png": b"" for n in range(2001)}
    upload = read({**plots, "stats.py": f"{WORK}open('big.csv')", "big.csv": bytes(5 << 20)})
    assert len(upload.files["big.csv"]) == 5 << 20


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_cannot_unpack_to_more_than_it_declares(read, method):
    size = 30 << 20
    lying = packed({"stats.py": bytes(size)}, method).replace(
        size.to_bytes(4, "little"), (10).to_bytes(4, "little")
    )
    tracemalloc.start()
    upload = read({"hw.zip": lying})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (upload.unreadable, upload.files) == (True, {})
    assert peak < size / 2


@pytest.mark.parametrize(
    ("files", "message", "unreadable"),
    [
        ({"homework.pdf": "%PDF"}, "A PDF cannot be run", False),
        ({"stats.py": "{\\rtf1\\ansi def mean(z):\\\n}"}, "Save it as plain text", False),
        ({}, "holds no files", False),
        ({"hw.zip": zipped({"stats.py": WORK.encode()})[:-30]}, "could not be unzipped", True),
        ({"hw.ipynb": "[" * 100_000}, "not a readable notebook", False),
        ({"hw.ipynb": notebook(*[""] * 20_000)}, "limit of 20,000 cells", False),
        ({"hw.ipynb": notebook("#" * (9 << 20))}, "limit of 1 MB of code", False),
        ({"stats.py": "#" * (2 << 20)}, "more than the limit of 1 MB of code", False),
        (
            {"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"d.zip": b""})})})},
            "nests zips",
            False,
        ),
        ({"hw.zip": b"PK\1\2" * (reading.MAX_LISTED + 1)}, "limit of 200,000 files", True),
    ],
)
def test_what_cannot_be_graded_is_named(read, files, message, unreadable):
    upload = read(files)
    assert (list(upload.absent), upload.unreadable) == (["stats"], unreadable)
    assert message in upload.notices[0]


def test_a_damaged_zip_does_not_cost_the_sound_one(read):
    upload = read({"a.zip": "damaged", "b.zip": zipped({"stats.py": WORK.encode()})})
    assert (graded_source(upload), upload.unreadable) == (WORK, False)


def test_names_that_end_in_a_number_are_kept_apart(read):
    scripts = [Wanted(name, [], "") for name in ("q_1", "q_2", "q")]
    upload = read({"q_1.py": "a = 1", "Q_2 (1).py": "a = 2", "q_7.py": "a = 3"}, *scripts)
    assert upload.modules == {"q_1": "q_1.py", "q_2": "Q_2 (1).py", "q": "q_7.py"}


def test_one_of_the_homeworks_files_is_never_taken_for_another(read):
    upload = read({"stat.py": WORK, "other.py": ""}, reserved=["stat"])
    assert upload.notices[0].startswith("Nothing gradable was found")


def test_two_candidates_are_named(read):
    upload = read({"stats (1).py": WORK, "stats (2).py": WORK + "x = 1"})
    assert "stats (1).py and stats (2).py could each be stats.py" in upload.notices[0]
    assert upload.modules == {}


def test_files_of_one_name_are_told_apart_by_their_packages(read):
    wanted = [Wanted(f"nets.{package}.base", [package], "") for package in ("layers", "losses")]
    upload = read({"hw/nets/layers/base.py": "layers = 1"}, *wanted)
    assert upload.modules == {"nets.layers.base": "hw/nets/layers/base.py"}
    assert upload.home == "hw/"
    assert "Missing from the upload: nets/losses/base.py" in upload.notices[0]


def test_a_function_in_a_markdown_cell_is_reported_as_such(read):
    upload = read({"hw.ipynb": notebook("x = 1", text=WORK)})
    assert upload.notices == [
        "mean stands in hw.ipynb, cell 1, a Markdown cell, which is never run. Make it a code cell."
    ]


def test_a_function_that_the_text_only_quotes_is_not_reported(read):
    assert read({"hw.ipynb": notebook(WORK, text=TEMPLATE)}).notices == []


def test_a_file_that_differs_from_the_cell_that_wrote_it_is_graded_and_said_to_be(read):
    upload = read({"stats.py": WORK, "hw.ipynb": notebook("%%writefile stats.py\nmean = 1")})
    assert graded_source(upload) == WORK
    assert "differs from the %%writefile cell of hw.ipynb" in upload.notices[0]


def test_a_cell_cannot_write_outside_the_upload(read):
    upload = read({"hw.ipynb": notebook("%%writefile ../a.py\n", "%%writefile /b.py\n")})
    assert sorted(upload.files) == ["b.py", "hw.ipynb"]
