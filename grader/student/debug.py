"""Repeating the first failing call in this process, under the debugger."""

from __future__ import annotations

import os
import pdb
import sys
import tempfile

from ..judge.grade import load_order
from ..report.summary import leads
from ..result import Result
from ..sandbox.calling import LiveCodec
from ..sandbox.loader import Loader
from ..sandbox.worker import unpack
from ..upload.matching import Upload
from ..values.functions import revived
from .handout import Handout


def debug(handout: Handout, upload: Upload, result: Result) -> None:
    in_shown_order = [*leads(result.rows), *result.rows]
    row = next((row for row in in_shown_order if row.failing_arguments and row.function), None)
    if row is None or row.function is None or row.failing_arguments is None:
        print("\nThere is no failing call to debug.")
        return
    order = load_order(upload, handout.bank, handout.settings)
    order.definitions_only = True  # stray code at the top level would hang this process too
    with tempfile.TemporaryDirectory(prefix="numgrade-") as scratch:
        root = os.path.join(scratch, "copy")
        unpack(upload.files, root)
        loader = Loader(order, root, lambda reached: None)
        loader.load()
        function = getattr(sys.modules[order.functions[row.function].module], row.function)
        arguments = revived(LiveCodec().decode(row.failing_arguments))
        positional = len(arguments) - len(row.failing_keywords)
        keywords = dict(zip(row.failing_keywords, arguments[positional:]))
        print(
            f"\nDebugging {row.function} on its call above. `n` runs a line, `p NAME` prints a "
            "value, `c` continues and `q` quits."
        )
        try:
            pdb.runcall(function, *arguments[:positional], **keywords)
        except Exception as error:
            print(f"It raised {type(error).__name__}: {error}")
            pdb.post_mortem(error.__traceback__)
