"""Wrong versions of the reference functions, one module per unit.

A function's name is the mistake's stable id, and its docstring is what the student reads. A mistake
is recognized by its outputs alone, so the docstring must be true of any code with those outputs.
"""
