"""Writing the templates loses nobody's work."""

from tests.support import cli


def test_templates_replace_neither_the_solution_nor_an_attempt(tmp_path):
    assert cli("new", tmp_path).returncode == 0
    solution = (tmp_path / "reference" / "regression.py").read_text()
    refused = cli("template", "--out", "reference", cwd=tmp_path)
    assert (refused.returncode, "your solution" in refused.stderr) == (2, True)
    assert (tmp_path / "reference" / "regression.py").read_text() == solution

    attempt = tmp_path / "attempt" / "regression.py"
    attempt.parent.mkdir()
    attempt.write_text("my work")
    assert "regression.py.old1" in cli("template", "--out", "attempt", cwd=tmp_path).stdout
    assert attempt.with_suffix(".py.old1").read_text() == "my work"
    assert "NotImplementedError" in attempt.read_text()
