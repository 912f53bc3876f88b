"""Getting an assignment to students: starting it, validating it and packaging it."""
