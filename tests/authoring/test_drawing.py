"""What a seed's cases may depend on."""

import subprocess
import sys

from tests.support import ROOT

DRAWING = """
import sys, types
from hypothesis import strategies as st
from grader.authoring.draw import draw
cases = st.fixed_dictionaries({"x": st.floats(0, 1), "n": st.integers(0, 10_000)})
spec = types.SimpleNamespace(title="title", cases=cases, used=dict)
before = draw(spec, "seed", 200)
sys.path.append(sys.argv[1])
import another_unit
assert draw(spec, "seed", 200) == before
"""


def test_cases_do_not_depend_on_what_else_is_imported(tmp_path):
    literals = [number for step in range(1, 100) for number in (step / 101, 101 * step)]
    (tmp_path / "another_unit.py").write_text(f"LITERALS = {literals}")
    subprocess.run([sys.executable, "-c", DRAWING, tmp_path], cwd=ROOT, check=True)
