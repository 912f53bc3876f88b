"""Right answers, typed in other ways."""

from grader import variant
from reference.concepts import question_1, question_2, question_3, question_4


@variant(question_1)
def answer_in_lower_case() -> str:
    """As in "b"."""
    return question_1().lower()


@variant(question_2)
def answer_between_spaces() -> str:
    """As in " B "."""
    return f" {question_2()} "


@variant(question_3)
def answer_as_list_item() -> str:
    """As in "b)"."""
    return f"{question_3().lower()})"


@variant(question_4)
def answer_in_parentheses() -> str:
    """As in "(B)"."""
    return f"({question_4()})"
