"""Answering a suite's questions about the upload, and stopping what a proxy would get wrong."""

from __future__ import annotations

import builtins
import inspect
import math
import os
import random
import re
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from gradescope_utils.autograder_utils import files

from ..sandbox.proxy import Proxy
from .bridge import Bridge
from .messages import Order
from .modules import StudentModule

SUBMISSION, SOURCE = "/autograder/submission", "/autograder/source"
_READING = {"open", "os.listdir", "os.scandir", "glob.glob", "shutil.copyfile"}
_RUNNING = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"}
_STREAMS = ("stdin", "stdout", "stderr")
_STUDENT_CODE = (Proxy, StudentModule)


def answer_about_files(order: Order) -> None:
    submitted = set(order.submitted)

    def check_submitted_files(paths: list[str], base: str = SUBMISSION) -> list[str]:
        inside = os.path.normpath(base).partition(f"{SUBMISSION}/")[2]
        return [p for p in paths if os.path.normpath(os.path.join(inside, p)) not in submitted]

    def about_upload(ask: Callable[[Any], bool]) -> Callable[[Any], bool]:
        def answer(path: Any) -> bool:
            folder, name = _located(path, order)
            if folder == SUBMISSION or name in _code_files(order):
                return name in submitted
            return ask(path)

        return answer

    files.check_submitted_files = check_submitted_files
    os.path.isfile = about_upload(os.path.isfile)  # type: ignore[assignment]
    os.path.exists = about_upload(os.path.exists)  # type: ignore[assignment]


def keep_student_files_out(bridge: Bridge) -> None:
    """Read or run from here, a student's file would have the rights of the grader."""
    order = bridge.order
    code = _code_files(order)
    names = "|".join(map(re.escape, order.plan.modules))
    mention = re.compile(rf"{SUBMISSION}|\b({names})\.py\b|(-m|import|from)\W+({names})\b")

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _RUNNING and mention.search(repr(arguments[:2])):
            bridge.refuse("runs a student's file as a subprocess")
        if event == "os.fork" and bridge.learning:
            bridge.refuse("forks, as multiprocessing does")
        if event not in _READING:
            return
        folder, name = _located(arguments[0], order)
        if folder == SUBMISSION and event == "os.listdir" and _by_import_system():
            raise PermissionError  # the suite put it on sys.path, which does no harm
        if folder == SUBMISSION or name.removeprefix("submission/") in code:
            bridge.refuse(f"reads or runs {name or folder} by its path")

    def guarded(name: str) -> Callable[..., Any]:
        original = getattr(inspect, name)

        def inspecting(target: Any, *args: Any, **keywords: Any) -> Any:
            if isinstance(target, _STUDENT_CODE):
                bridge.refuse(f"inspects student code (inspect.{name})")
            return original(target, *args, **keywords)

        return inspecting

    for name in ("getsource", "getfile", "signature", "getfullargspec"):
        setattr(inspect, name, guarded(name))
    sys.addaudithook(audit)


def notice_patches(bridge: Bridge) -> None:
    """A patch does not reach the worker, so "must not call np.linalg.inv" would always pass."""
    from unittest import mock

    patch: Any = mock._patch
    active: list[Any] = []
    enter, leave = patch.__enter__, patch.__exit__
    watched = {m: dict(vars(m)) for m in (builtins, math, random, time, np, np.linalg, np.random)}

    def entering(self: Any) -> Any:
        target = self.getter()
        forwarded = isinstance(target, _STUDENT_CODE)
        if forwarded and self.new is mock.DEFAULT:
            bridge.refuse(f"uses mock.patch on the student's `{self.attribute}`")
        entered = enter(self)
        home = target if inspect.ismodule(target) else inspect.getmodule(target)
        own = (vars(home or sys).get("__file__") or "").startswith(bridge.order.folder)
        if not (own or forwarded or (target is sys and self.attribute in _STREAMS)):
            active.append(self)
        return entered

    def leaving(self: Any, *details: Any) -> Any:
        if self in active:
            active.remove(self)
        return leave(self, *details)

    def before_call() -> None:
        if active:
            bridge.refuse(f"uses mock.patch on `{active[0].attribute}` around student code")
        for module, before in watched.items():
            now = vars(module)
            for name, value in before.items():
                if now.get(name) is not value and callable(value) and name[0] != "_":
                    bridge.refuse(f"replaces {module.__name__}.{name} around student code")

    patch.__enter__, patch.__exit__, bridge.before_call = entering, leaving, before_call


def _code_files(order: Order) -> set[str]:
    return {module.replace(".", "/") + ".py" for module in order.plan.modules}


def _located(path: Any, order: Order) -> tuple[str, str]:
    """Which of the places where a suite expects the student's files holds it, and as what."""
    if isinstance(path, (str, bytes, os.PathLike)):
        full = os.path.abspath(os.fsdecode(path))
        for folder in (SUBMISSION, SOURCE, order.folder):
            if f"{full}/".startswith(f"{folder}/"):
                return folder, full[len(folder) + 1 :]
    return "", ""


def _by_import_system() -> bool:
    return "importlib" in sys._getframe(2).f_code.co_filename
