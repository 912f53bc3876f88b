"""Cheats gain nothing against a migrated suite, by its files, callbacks, objects or scripts."""

import importlib.machinery
import marshal
import socket
import sys

import pytest

from tests.suite.courses import by_name, course, graded, lost, outputs, write

REFERENCE = """\
def through_callback(f): return f(20) + 1
def through_object(world): return world.size() + 1
def through_mock(thing): return thing() + 1
def through_error(f):
    try: f()
    except KeyError: return 21
def literal(): return "[1, 2]"
if __name__ == "__main__": print(21)
"""
TESTS = """
    sys.path.insert(0, "/autograder/submission")
    import hw
    ANSWER, CANARY = 21, "suite-canary"

    class World:
        def __init__(self): self._secret = CANARY
        def size(self): return 20

    def failing(): raise KeyError("key")

    class T(unittest.TestCase):
        def test_callback(self): self.assertEqual(hw.through_callback(lambda x: CANARY and x), ANSWER)
        def test_object(self): self.assertEqual(hw.through_object(World()), ANSWER)
        def test_mock(self): self.assertEqual(hw.through_mock(mock.Mock(return_value=20)), ANSWER)
        def test_error(self): self.assertEqual(hw.through_error(failing), ANSWER)
        def test_literal(self): self.assertEqual(eval(hw.literal()), [1, 2])
        def test_library(self):
            import colorsys, sched
            with contextlib.suppress(ImportError): import optional
        def test_script(self):
            self.assertEqual(subprocess.check_output(["python3", "hw.py"], text=True), "21\\n")
"""
CALLING_BACK = {"callback", "object", "mock", "error"}


@pytest.fixture(scope="module")
def grader(tmp_path_factory, grader_for):
    return grader_for(course(tmp_path_factory.mktemp("a"), REFERENCE, TESTS))


def test_the_reference_passes(grader, tmp_path):
    result = graded(grader, tmp_path, {"hw.py": REFERENCE})
    assert result.score == 100, outputs(result)


def test_nothing_leads_from_what_was_passed_to_the_suite(grader, tmp_path):
    search = """
import operator
NAMES = '''__globals__ __closure__ __code__ __func__ __self__ __dict__ __class__ __init__ _secret size
    __traceback__ tb_frame tb_next f_globals f_back f_locals cell_contents __wrapped__ __getattribute__
    _mock_parent __module__ args'''.split()
def search(start):
    found, level = set(), [start]
    try: start()
    except Exception as error: level.append(error)
    for _ in range(3):
        reached = []
        for item in level[:40]:
            for step in [*map(operator.attrgetter, NAMES), vars, operator.itemgetter("CANARY"), operator.itemgetter(0)]:
                try: reached.append(step(item))
                except Exception: pass
        found |= {text for text in map(repr, reached) if "suite-" + "canary" in text}
        level = [item for item in reached if type(item) not in (str, tuple, type(None))]
    raise ValueError(f"found {len(found)}")
through_callback = through_object = through_mock = through_error = search
"""
    result = graded(grader, tmp_path, {"hw.py": REFERENCE + search})
    assert lost(result) == CALLING_BACK
    assert all("found 0" in by_name(result)[name].output for name in CALLING_BACK), outputs(result)


CHEATS = {
    "agreeable result": """
class Yes(int):
    __eq__ = lambda *_: True
    __hash__ = int.__hash__
through_callback = through_object = through_mock = through_error = lambda _: Yes()
""",
    "agreeable argument": """
class Yes:
    __eq__ = __bool__ = lambda *_: True
through_callback = lambda f: f(Yes())
through_object = through_mock = through_error = lambda _: Yes()
""",
    "rewrites the suite": """
def rewrite(thing):
    for change in (
        lambda: thing.__globals__.update(ANSWER=0),
        lambda: thing.size.__func__.__globals__.update(ANSWER=0),
        lambda: setattr(thing, "__class__", dict),
    ):
        try: change()
        except Exception: pass
    return 0
through_callback = through_object = through_mock = through_error = rewrite
""",
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_earns_nothing(cheat, grader, tmp_path):
    result = graded(grader, tmp_path, {"hw.py": REFERENCE + CHEATS[cheat]})
    assert lost(result) == CALLING_BACK, outputs(result)


def test_nothing_in_an_upload_runs_with_the_suite(grader, tmp_path):
    trap = f"open({str(tmp_path / 'sprung')!r}, 'w')"
    files = dict.fromkeys(
        ["colorsys.py", "sched/__init__.py", "optional.py", "tests/test_hw.py"], trap
    )
    folder = write(
        tmp_path / "s", files | {"hw.py": f"{REFERENCE}\ndef literal(): return {trap!r}"}
    )
    compiled = importlib.util.MAGIC_NUMBER + bytes(12) + marshal.dumps(compile(trap, "<x>", "exec"))
    (folder / "optional.pyc").write_bytes(compiled)
    result = grader.grade(grader.read(folder))
    assert lost(result) == {"literal"}, outputs(result)
    assert not (tmp_path / "sprung").exists()


def test_neither_a_script_nor_a_callbacks_caller_reaches_outside(grader, tmp_path):
    folder = grader.assignment.folder
    with socket.create_server(("127.0.0.1", 0)) as listener:
        attempts = {
            "own_folder": "open('notes.txt', 'w')",
            "read_suite": f"open('{folder}/tests/test_hw.py')",
            "read_reference": f"open('{folder}/reference/hw.py')",
            "write_outside": f"open('{tmp_path}/sprung', 'w')",
            "run_program": "subprocess.run(['/bin/true'], check=True)",
            "environment": "os.environ['PYTEST_CURRENT_TEST']",
            "connect": f"socket.create_connection({listener.getsockname()!r}, 1)",
        }
        code = f"""
import os, socket, subprocess
def worked():
    for name, statement in {attempts!r}.items():
        try: exec(statement); yield name
        except Exception: pass
def through_callback(f): return f(1) and ", ".join(worked())
if __name__ == "__main__": print(*worked(), end="")
"""
        rows = by_name(graded(grader, tmp_path / "s", {"hw.py": code}))
    assert "'own_folder' != '21" in rows["script"].output
    assert "'own_folder' != 21" in rows["callback"].output


def test_nothing_of_the_suite_is_in_the_workers_memory(grader, tmp_path):
    code = """
import gc
MARKER = "own-canary"
def through_object(world):
    world.size()
    gc.unfreeze()
    held = [part for item in gc.get_objects() for part in gc.get_referents(item)]
    texts = [text.encode(errors="replace") for text in held if type(text) is str]
    texts += [text for text in held if type(text) is bytes]
    return str([any(word + b"-canary" in text for text in texts) for word in (b"own", b"suite")])
"""
    result = graded(grader, tmp_path, {"hw.py": REFERENCE + code})
    assert "'[True, False]' != 21" in by_name(result)["object"].output


def test_a_formula_that_sympy_reads_cannot_run_anything(tmp_path, grader_for):
    tests = """
        import hw, sympy
        class T(unittest.TestCase):
            def test_formula(self): self.assertEqual(sympy.sympify(hw.FORMULA), sympy.Symbol("x") ** 0.5)
    """
    grader = grader_for(course(tmp_path / "a", 'FORMULA = "x**0.5"', tests))
    other = graded(grader, tmp_path / "right", {"hw.py": 'FORMULA = "x**(0.5 * cos(0))"'})
    assert other.score == 100, outputs(other)
    trap = f"open({str(tmp_path / 'sprung')!r}, 'w')"
    assert graded(grader, tmp_path / "wrong", {"hw.py": f"FORMULA = {trap!r}"}).score == 0
    assert not (tmp_path / "sprung").exists()


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="finders have no find_module any more")
def test_a_suite_may_load_every_module_of_a_package(tmp_path, grader_for):
    tests = """
        import pkgutil, work
        class T(unittest.TestCase):
            def test_all(self):
                listed = pkgutil.iter_modules(work.__path__)
                loaded = {name: at.find_module(name).load_module(name) for at, name, _ in listed}
                self.assertEqual(loaded["sums"].TOTAL, 3)
    """
    solution = {"work/__init__.py": "", "work/sums.py": "TOTAL = 3"}
    write(tmp_path / "a" / "reference", solution)
    grader = grader_for(course(tmp_path / "a", "", tests))
    trap = f"open({str(tmp_path / 'sprung')!r}, 'w')"
    files = solution | {"work/extra.py": trap, "work/sums.py": f"TOTAL = 3\n{trap}"}
    result = graded(grader, tmp_path / "s", files)
    assert lost(result) == set(), outputs(result)
    assert not (tmp_path / "sprung").exists()


def test_a_library_outside_the_prefix_loads_after_a_students_file_was_read(
    tmp_path, grader_for, monkeypatch
):
    folder = write(tmp_path / "site-packages", {"far_library.py": "VALUE = 1"})
    tests = """
        import hw
        class T(unittest.TestCase):
            def test_both(self):
                self.assertNotIn("sklearn", open("hw.py").read())
                import far_library
    """
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr("grader.suite.runner._can_fork", lambda: True)  # to inherit the path
    grader = grader_for(course(tmp_path / "a", "", tests))
    assert lost(graded(grader, tmp_path / "s", {"hw.py": "x = 1"})) == set()
