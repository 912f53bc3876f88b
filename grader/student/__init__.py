"""The student's self-check, which runs from the handout on any system."""
