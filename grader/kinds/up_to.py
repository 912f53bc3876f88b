"""The option `up_to`, for results that are right in more than one way."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct

from ..errors import AuthorError
from ..text import listed
from ..values.alignment import ORDERS, RELABELLING, SIGNS, Freedom, aligned, applies_to, with_part
from ..values.compare import Part
from ..values.functions import compiled
from ..values.tree import as_array

UpTo = str | Mapping[str, str] | Callable[[Any], Any]
_NAMES = (*SIGNS, *ORDERS, RELABELLING)


class Equivalence(Struct):
    """Which results count as the same: by named freedoms, or by the author's own function."""

    freedoms: list[Freedom] = []
    source: str = ""  # of the author's function, which gives equivalent results one form
    name: str = ""
    arrays: list[tuple[Part, int]] = []  # the parts that are arrays, with their numbers of axes

    @classmethod
    def stated(cls, up_to: UpTo, title: str, parts: list[Part], result: Any) -> Equivalence:
        """From the option as the author wrote it, and one result of the reference."""
        if not callable(up_to):
            return cls(_freedoms(up_to, title, parts, result))
        from .slicing import for_students

        if not inspect.isfunction(up_to) or up_to.__name__ == "<lambda>":
            raise AuthorError(
                f'"{title}": the function for `up_to` goes into the handout, so define it with '
                "`def` at the top level of the checks."
            )
        source = for_students(inspect.getfile(up_to), up_to.__name__)
        values = [(part, part.within(result)) for part in parts]
        arrays = [(part, value.ndim) for part, value in values if isinstance(value, np.ndarray)]
        return cls(source=source, name=up_to.__name__, arrays=arrays)

    def comparable(self, result: Any, expected: Any) -> Any:
        """What is compared in place of a result. The author's function may raise."""
        if self.freedoms:
            return aligned(result, expected, self.freedoms)

        for part, axes in self.arrays:  # so that the function need not handle lists or columns
            if (array := as_array(part.within(result))) is not None:
                is_column = array.ndim > axes and array.shape[-1] == 1
                result = with_part(result, part.path, array[..., 0] if is_column else array)
        with np.errstate(all="ignore"):
            return compiled(self.source, self.name)(result)

    def explanation(self) -> str:
        """Tells the student why the result that is shown is not quite what they returned."""
        if not self.freedoms:
            return f"Both results are shown as the check's function {self.name} turns them."
        names = listed(list(dict.fromkeys(freedom.name for freedom in self.freedoms)))
        return f"It is compared up to {names}, and shown after matching that to the expected one."


def _freedoms(up_to: Any, title: str, parts: list[Part], result: Any) -> list[Freedom]:
    by_name = {part.name: part for part in parts}
    for name in [up_to] if not isinstance(up_to, Mapping) else up_to.values():
        if name not in _NAMES:
            raise AuthorError(
                f'"{title}": `up_to` cannot be {name!r}. It takes {", ".join(map(repr, _NAMES))}, '
                "a dict of these by the name of a part, or a function."
            )
    if isinstance(up_to, str):
        found = [Freedom(part, up_to) for part in parts if applies_to(up_to, part.within(result))]
        if not found:
            raise AuthorError(f'"{title}": no part of the result can be compared up to {up_to}.')
        if up_to == RELABELLING:  # a matrix beside the labels holds the centers, one in each row
            matrices = [part for part in parts if applies_to("row signs", part.within(result))]
            found += [Freedom(part, "order") for part in matrices]
    else:
        if unknown := up_to.keys() - by_name.keys():
            raise AuthorError(
                f'"{title}": `up_to` names `{min(unknown)}`, but the parts of the result are '
                f"{listed(list(by_name)) or 'not named'}. Name them with `parts=`."
            )
        found = [Freedom(by_name[part], name) for part, name in up_to.items()]
    _require_one_choice(found, title, result)
    return found


def _require_one_choice(freedoms: list[Freedom], title: str, result: Any) -> None:
    """Parts share their signs and their order, so they must have as many of each."""
    for freedom in freedoms:
        if not applies_to(freedom.name, freedom.part.within(result)):
            raise AuthorError(
                f'"{title}": `{freedom.part.name}` cannot be compared up to {freedom.name}.'
            )
    for axes in (SIGNS, ORDERS):
        sharing = [freedom for freedom in freedoms if freedom.name in axes]
        if len({_count(item.part.within(result), axes[item.name]) for item in sharing}) > 1:
            example = f'{{"{sharing[0].part.name}": "{sharing[0].name}"}}'
            raise AuthorError(
                f'"{title}": {listed([item.part.name for item in sharing])} differ in length, so '
                f"they cannot share one choice. Say which is free, as in `up_to={example}`."
            )


def _count(value: Any, axis: int | None) -> int | None:
    if axis is None:
        return None
    array = as_array(value)
    return len(value) if array is None else array.shape[axis]
