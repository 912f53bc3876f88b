"""The entry point. It starts workers' processes first, while this one holds no secret."""

import gc
import os
import sys


def main() -> int:
    # `python -m` puts the current folder on the path, and that may be a submission.
    here, home = os.getcwd(), os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    for_staff = os.path.isdir(os.path.join(home, "grader", "release"))
    if here == home:  # first, so that a pool's processes run this copy; last, among students' files
        sys.path.insert(0 if for_staff else len(sys.path), home)
    if sys.argv[1:2] == ["grade"]:
        gc.disable()  # until its imports are over, which make many objects and no garbage
    from .errors import MachineFault, Refusal
    from .sandbox.interpreter import ONE_THREAD

    os.environ.update(ONE_THREAD)
    if for_staff:
        from .cli import run
    else:
        from .student.cli import run
    try:
        return run(sys.argv[1:])
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (Refusal, MachineFault, OSError) as problem:
        print(f"grader: {problem}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as missing:
        install = "python -m pip install -r requirements.txt"
        print(f"grader: {missing.name} is not installed. Run: {install}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        gc.freeze()  # spares the interpreter's last collection, of objects about to go anyway


if __name__ == "__main__":
    sys.exit(main())
