"""Checks of the multiple-choice answers.

All are hidden, since any visible verdict would let a student try each letter in turn. For the
same reason this unit has no catalogue of mistakes: hints go into the handout.
"""

import inspect
import re
from typing import Any

from grader import matches
from reference import concepts


def chosen_letter(student: Any, question: str) -> str:
    answer = getattr(student, question)()
    typed = isinstance(answer, str) and re.fullmatch(
        r"\s*[(\[]?\s*([A-Da-d])\s*[)\]]?\.?\s*", answer
    )
    assert typed, 'Your answer is not one of the options. Return a single letter from "A" to "D".'
    return typed[1].upper()


checks = [
    matches(
        question,
        title=f"{name} is answered correctly",
        examples=[{"question": name}],
        hidden_only=True,
    )(chosen_letter)
    for name, question in inspect.getmembers(concepts, inspect.isfunction)
]
