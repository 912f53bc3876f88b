"""Problems that are told to the user in a sentence, without a traceback."""


class Refusal(Exception):
    """The command cannot go on; the message names the cause and the fix."""


class MachineFault(Exception):
    """The machine refused something that grading needs; the message names the call or resource.

    It is no fault of the submission, so it must never become a score or be cached as one.
    """


class AuthorError(Refusal):
    """Something is wrong with the assignment's settings, reference or checks."""
