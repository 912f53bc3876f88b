"""Drawing the homework's figures with the student's own functions."""

from __future__ import annotations

from contextlib import closing

from ..diagnosis.feedback import Feedback
from ..kinds.body import StudentModule, compiled
from ..report.pictures import new_axes, png
from ..sandbox.caller import Caller
from ..sandbox.exceptions import Raised
from ..sandbox.protocol import Begin
from ..text import printable
from ..upload.matching import Upload
from .handout import Handout

SECONDS = 5  # for a call; figures use more data than checks do


def figures(handout: Handout, upload: Upload) -> list[tuple[str, bytes | str]]:
    """Each title with its PNG, or with the reason that it cannot be drawn yet."""
    words = Feedback(upload, handout.settings.limits)
    drawn: list[tuple[str, bytes | str]] = []
    with closing(handout.host(upload)) as host:
        for figure in (figure for unit in handout.bank.units for figure in unit.figures):
            axes = new_axes(5.6, 3.8)
            try:
                caller = Caller(host.open(Begin("", SECONDS)), set(), learning=True)
                compiled(figure.source, figure.name)(StudentModule(caller), axes)
                if axes.get_legend_handles_labels()[0]:
                    axes.legend()
                drawn.append((figure.title, png(axes)))
            except Raised as error:
                where = "".join(f" (in {frame.function})" for frame in error.fault.frames[-1:])
                drawn.append(
                    (figure.title, printable(f"Not drawn{where}. {words.sentence(error.fault)}"))
                )
            except Exception as error:
                drawn.append(
                    (
                        figure.title,
                        printable(f"Not drawn: a result could not be plotted ({error})."),
                    )
                )
    return drawn
