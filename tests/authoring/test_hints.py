"""A catalogue entry does not outlive the behaviour of the reference that it was written against."""

from grader.assignment import Assignment
from grader.authoring import hints
from tests.support import HOMEWORK, cli, write_files

MEAN = "import numpy as np\ndef f(w):\n    return np.mean(np.abs(w))\n"
CHECKS = '''
import numpy as np
from grader import *
from reference.unit import f
check = compare(f, arguments(w=always_small(vectors())), count=12)

@mistake(f)
def adds_a_guard(w):
    """A guard spoils your mean."""
    return np.mean(np.abs(w)) + 0.01
'''


def hint_ids(folder):
    return [m.id for m in Assignment(folder).bank.functions["f"].mistakes()]


def test_a_hint_is_set_aside_when_the_reference_changes_until_it_is_confirmed(tmp_path):
    files = {"assignment.toml": 'units = ["unit"]', "checks/unit.py": CHECKS}
    write_files(tmp_path, files | {"reference/unit.py": MEAN})
    assert cli("validate", "--quick", cwd=tmp_path).returncode == 0

    write_files(
        tmp_path, {"reference/unit.py": MEAN.replace("np.mean(np.abs(w))", "abs(w).mean()")}
    )
    assert hint_ids(tmp_path) == ["adds-a-guard"]  # other code, the same behaviour

    write_files(tmp_path, {"reference/unit.py": MEAN.replace("mean", "sum")})
    run = cli("validate", "--quick", cwd=tmp_path)
    assert (run.returncode, hint_ids(tmp_path)) == (0, [])
    assert "f: adds-a-guard" in run.stdout

    assert "adds-a-guard" not in cli("validate", "--quick", "--confirm-hints", cwd=tmp_path).stdout
    assert hint_ids(tmp_path) == ["adds-a-guard"]


def test_every_hint_of_the_built_in_homework_is_recorded_and_current(assignment):
    recorded = hints._read(Assignment(HOMEWORK).checks)
    for name, function in assignment.bank.functions.items():
        ids = {mistake.id for mistake in function.mistakes() if mistake.catalogued}
        assert ids == recorded.get(name, {}).keys(), "run: grader validate --quick --units all"
