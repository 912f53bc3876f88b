"""Problems that are told to the user in a sentence, without a traceback."""


class Refusal(Exception):
    """The command cannot go on; the message names the cause and the fix."""


class AuthorError(Refusal):
    """Something is wrong with the assignment's settings, reference or checks."""
