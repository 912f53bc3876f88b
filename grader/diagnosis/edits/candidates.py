"""Every edit of a definition that the search may try."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator
from contextlib import suppress

from ..definitions import Definition
from .additions import additions
from .change import Change, Edit, edit_of, operand, text_of
from .confusions import confusions
from .statements import BlockEdits, has_own_lines, header_edits, preparations, restatements
from .substitutions import substitutions
from .syntax import plain_changes
from .twins import twins


def edits_of(definition: Definition, thorough: Container[ast.AST]) -> Iterator[Edit]:
    """The edits of the code that the first observed case reached.

    An operation is added to the whole value of a statement, and to the nodes that are `thorough`.
    """
    changes: dict[ast.AST, list[Change]] = {}
    numpy = definition.file.alias_of("numpy")
    for node, parent in definition.parents.items():
        if isinstance(node, ast.expr | ast.stmt) and definition.ran(node, 0):
            own = [*plain_changes(node), *confusions(node, numpy)]
            if isinstance(node, ast.stmt):
                own += restatements(node, definition)
            else:
                own += substitutions(node, definition)
                if isinstance(parent, ast.stmt) or node in thorough:
                    own += additions(node, definition)
            same = (text_of(node), operand(node))
            changes[node] = [change for change in own if change.text not in same]
            yield from (edit_of(definition, [(node, change)]) for change in changes[node])
            yield from preparations(node, definition)
        # A statement that did not run may be one that should have.
        if isinstance(node, ast.stmt) and has_own_lines(node, definition):
            yield from BlockEdits(definition, node).edits()
    yield from twins(definition, changes)
    yield from header_edits(definition)


def tidied(edit: Edit) -> Edit:
    """The same edit without the parentheses that were there only to be safe."""
    definition, patches = edit.definition, list(edit.patches)
    meaning = ast.dump(definition.parsed(patches))
    for index, patch in enumerate(edit.patches):
        for text in _plainer(patch.text):
            plainer = [*patches[:index], patch._replace(text=text), *patches[index + 1 :]]
            with suppress(SyntaxError):
                if ast.dump(definition.parsed(plainer)) == meaning:
                    patches = plainer
                    break
    return edit._replace(patches=tuple(patches))


def _plainer(text: str) -> list[str]:
    if "\n" in text:
        return []
    for template in ("{}", "_[{}]"):  # the second is for a slice
        with suppress(SyntaxError):
            plain = ast.unparse(ast.parse(template.format(text)))
            plain = plain if template == "{}" else plain[2:-1]
            return [plain.removeprefix("(").removesuffix(")"), plain, f"({plain})"]
    return []
