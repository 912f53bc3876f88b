"""Keeping the arrays and containers that two processes both hold in step.

In one process, `model.w[0] += h` or an argument changed in place is seen by everyone. So each such
value gets a number when it first crosses, and each message carries what has changed since the last.

Looking for changes takes time, so the staff's side lets values fade that have not crossed or
changed for long. A faded array, table or generator still stays in step for as long as both sides
hold it. A faded container is forgotten, and crosses as a copy the next time.
"""

from __future__ import annotations

import contextlib
import itertools
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct, msgpack

from ..values.codec import FIRST_FREE_CODE, MAX_BYTES, Codec
from ..values.types import ADAPTERS, adapter_name

_SHARED, OBJECT = FIRST_FREE_CODE, FIRST_FREE_CODE + 1
_ATOMS = {float, int, bool, str, type(None), np.float64}
_RECENT_MESSAGES = 4  # what these carried never fades
_SHORT_CONVERSATION = 256  # until it has this many messages, values fade only to save memory
_KEPT_VALUES, _KEPT_LASTING_VALUES, _KEPT_BYTES = 48, 256, 32 << 20


class Shared(Struct, eq=False):
    """One value that both sides hold."""

    number: int
    value: Any
    agreed: bytes = b""  # its contents as both sides last knew them
    inner: list[int] = []  # the numbers of the shared values in it
    crossed: int = 0  # the message in which it last crossed or changed
    origin: str = ""  # how the staff's code handed it over, if it did
    is_lasting: bool = False  # an object is likely to keep it, so it fades late
    can_change: bool = True
    glance: object = None  # for a small array, what tells at once that it has not changed


class Parcel(Struct, array_like=True):
    """Some values, after the news that the other side needs in order to read them."""

    contents: list[tuple[int, bytes]]  # of new and changed values, inner ones first
    values: bytes
    faded: list[int]
    gone: list[int]  # faded values that the sender no longer holds


class Mirror(Codec):
    """One side's half of the shared values. The staff's side leads, and has the even numbers."""

    def __init__(self, leads: bool) -> None:
        super().__init__()
        self.serials = itertools.count(0 if leads else 1, 2)
        self.in_use: list[Sequence[Any]] = []  # the operands of calls that have not returned
        self.has_news = False  # whether the last parcel changed a value that was already here
        self._leads, self._clock = leads, 0
        self._recent: dict[int, Shared] = {}
        self._faded: dict[int, Shared] = {}  # the `value` of each is a weak reference
        self._numbers: dict[int, int] = {}  # by id, of the recent ones
        self._faded_numbers: dict[int, int] = {}  # by id, while a parcel is being packed
        self._outgoing: list[tuple[int, bytes]] = []
        self._met: list[int] | None = None  # collects the shared values that a walk meets

    def is_copied(self, value: Any) -> bool:
        """Whether a value that has an adapter crosses as a copy rather than stay here."""
        return True

    def arrived(self, number: int, value: Any) -> Any:
        """What this side holds for a new value of the other side's."""
        return value

    def shared_in(self, values: Sequence[Any]) -> list[tuple[Any, bool]]:
        """The shared values in these, each with whether this side was the first to send it."""
        numbers = [self._numbers[id(value)] for value in values if id(value) in self._numbers]
        parity = 0 if self._leads else 1
        return [(self._recent[n].value, n % 2 == parity) for n in self._with_inner(numbers)]

    def before_change(self, shared: Shared) -> None:
        """The other side has changed this value, and is about to have it changed here too."""

    def pack(
        self, values: Sequence[Any], origins: Iterable[str] = (), lasting: bool = False
    ) -> Parcel:
        self._clock += 1
        gone = self._look_for_changes()
        trees, self._room = [], MAX_BYTES
        for value, origin in zip(values, itertools.chain(origins, itertools.repeat(""))):
            met = self._met = []
            trees.append(self.tree(value, 0))
            self._touch(met, origin, lasting)
        contents, self._outgoing = self._outgoing, []
        is_due = self._leads and self._clock % _RECENT_MESSAGES == 0
        faded = self._stale() if is_due else []
        self._fade(faded)
        return Parcel(contents, msgpack.encode(trees), faded, gone)

    def unpack(self, parcel: Parcel, lasting: bool = False) -> list[Any]:
        self._room, self.has_news = MAX_BYTES, False
        for number in parcel.gone:
            self._faded.pop(number, None)
        for number, contents in parcel.contents:
            self._take_in(number, contents)
        met = self._met = []
        values = self._read(parcel.values)
        self._touch(met, "", lasting)
        if not self._leads:
            self._fade(parcel.faded)
        return values

    def detach(self, origin: str) -> None:
        """Puts copies in the place of the values of this origin, which then change no more."""

        def replace(shared: Shared) -> None:
            if shared.origin == origin:
                shared.origin = ""
                for number in shared.inner:
                    replace(self._recent[number])
                del self._numbers[id(shared.value)]
                shared.value = self._read(shared.agreed)[0]
                self._numbers[id(shared.value)] = shared.number

        self._met = None
        for shared in self._recent.values():
            replace(shared)

    def containers(self) -> list[Any]:
        return [shared.value for shared in self._recent.values() if shared.inner]

    def tree(self, value: Any, depth: int) -> Any:
        if type(value) in _ATOMS:
            return super().tree(value, depth)
        number = self._numbers.get(id(value)) if self._met is not None else None
        if number is None:
            adapter = ADAPTERS.get(adapter_name(value))
            if adapter and not self.is_copied(value):
                return self.referred(value)
            if self._met is None or not adapter or not (adapter.refill or adapter.is_container):
                return super().tree(value, depth)
            number = self._send_new(value, depth)
        assert self._met is not None
        self._met.append(number)
        return msgpack.Ext(_SHARED, number.to_bytes(4, "big"))

    def parts_tree(self, name: str, form: Any, items: Any, depth: int) -> tuple[Any, list[Any]]:
        """Only a container's items are shared. Other parts are made anew at each look."""
        met, self._met = self._met, None
        form = self.tree(form, depth)
        if ADAPTERS[name].is_container:
            self._met = met
        trees = [self.tree(item, depth) for item in items]
        self._met = met
        return form, trees

    def built(self, code: int, data: memoryview) -> Any:
        if code != _SHARED:
            return super().built(code, data)
        shared = self._recent[int.from_bytes(data, "big")]
        if self._met is not None:
            self._met.append(shared.number)
        return shared.value

    def _contents(self, value: Any, depth: int = 0) -> tuple[bytes, list[int]]:
        """A value's own encoding, in which the shared values inside it are numbers."""
        outer, inner = self._met, list[int]()
        self._met = inner
        is_writeable = type(value) is not np.ndarray or value.flags.writeable
        contents = msgpack.encode((super().tree(value, depth), is_writeable))
        self._met = outer
        return contents, inner

    def _send_new(self, value: Any, depth: int) -> int:
        contents, inner = self._contents(value, depth)
        number = self._faded_numbers.pop(id(value), None)
        if number is None or number not in self._faded or self._faded[number].value() is not value:
            number = next(self.serials)
        shared = self._keep(number, value)
        shared.agreed, shared.inner, shared.glance = contents, inner, _glance(value)
        self._outgoing.append((number, contents))
        return number

    def _keep(self, number: int, value: Any) -> Shared:
        name = adapter_name(value)
        shared = self._faded.pop(number, None) or Shared(number, None)
        shared.value, shared.can_change = value, ADAPTERS[name].refill is not None
        # A new copy would lack the methods of its class, or the graph that led to it.
        shared.is_lasting = name == "namedtuple" or (name == "tensor" and not value.is_leaf)
        self._recent[number], self._numbers[id(value)] = shared, number
        return shared

    def _look_for_changes(self) -> list[int]:
        """Queues the values that have changed, and returns the faded ones that are gone."""
        gone, self._faded_numbers = [], {}
        for number, shared in list(self._faded.items()):
            value, self._room = shared.value(), MAX_BYTES
            if value is None:
                gone.append(number)
                del self._faded[number]
                continue
            self._faded_numbers[id(value)] = number
            if shared.glance is not None and shared.glance == _glance(value):
                continue
            if self._contents(value)[0] != shared.agreed:
                self._touch([self._send_new(value, 0)])
        for shared in list(self._recent.values()):
            if shared.glance is not None and shared.glance == _glance(shared.value):
                continue
            if shared.can_change:
                shared.glance = _glance(shared.value)
                self._room = MAX_BYTES
                contents, inner = self._contents(shared.value)
                if contents != shared.agreed:
                    shared.agreed, shared.inner = contents, inner
                    self._outgoing.append((shared.number, contents))
                    self._touch_changed(shared)
        return gone

    def _take_in(self, number: int, contents: bytes) -> None:
        if number in self._faded and (held := self._faded[number].value()) is not None:
            self._keep(number, held)
        shared = self._recent.get(number)
        if shared and contents != shared.agreed:
            self.before_change(shared)
        inner = self._met = []
        fresh, is_writeable = self._read(contents)
        if shared is None:
            if id(fresh) in self._numbers:
                raise ValueError("a value cannot have two numbers")
            shared = self._keep(number, self.arrived(number, fresh))
            if not is_writeable:
                fresh.flags.writeable = False
        elif contents != shared.agreed:
            self.has_news = True
            self._refill(shared.value, fresh, is_writeable)
        shared.agreed, shared.inner, shared.glance = contents, inner, _glance(shared.value)
        if shared.can_change and type(fresh) is not np.ndarray:  # each side names objects its way
            shared.agreed, shared.inner = self._contents(shared.value)
        self._touch_changed(shared)

    def _refill(self, target: Any, fresh: Any, is_writeable: bool) -> None:
        name = adapter_name(target)
        refill = ADAPTERS[name].refill
        if refill is None or adapter_name(fresh) != name:
            raise ValueError("a value cannot change its type")
        if type(target) is not np.ndarray or self._leads:
            refill(target, fresh)
            return
        with contextlib.suppress(ValueError):  # it is a view of what may not be written
            target.flags.writeable = True
        refill(target, fresh)
        if not is_writeable:
            target.flags.writeable = False

    def _touch_changed(self, shared: Shared) -> None:
        shared.crossed = self._clock
        self._touch(shared.inner, "", shared.is_lasting)
        # Being put into a list that may change does not make an argument one that may.
        if self._leads and shared.origin:
            for number in self._with_inner(shared.inner):
                self._recent[number].origin = self._recent[number].origin or shared.origin

    def _touch(self, numbers: list[int], origin: str = "", lasting: bool = False) -> None:
        """What a container holds must never fade before the container does."""
        for number in numbers if self._leads else ():
            shared = self._recent[number]
            before = shared.crossed, shared.origin, shared.is_lasting
            now = self._clock, origin or shared.origin, lasting or shared.is_lasting
            if now != before:
                shared.crossed, shared.origin, shared.is_lasting = now
                self._touch(shared.inner, origin, shared.is_lasting)

    def _stale(self) -> list[int]:
        held = (self._numbers.get(id(value)) for operands in self.in_use for value in operands)
        self._touch([number for number in held if number is not None])
        passing = self._oldest_kept(lasting=False, count=_KEPT_VALUES)
        lasting = min(passing, self._oldest_kept(lasting=True, count=_KEPT_LASTING_VALUES))
        kept = self._with_inner(
            number
            for number, shared in self._recent.items()
            if shared.crossed >= (lasting if shared.is_lasting else passing)
        )
        return [number for number in self._recent if number not in kept]

    def _with_inner(self, numbers: Iterable[int]) -> dict[int, None]:
        """These values and all that they hold, in order."""
        found: dict[int, None] = {}
        pending = list(numbers)
        for number in pending:
            if number not in found:
                found[number] = None
                pending += self._recent[number].inner
        return found

    def _oldest_kept(self, lasting: bool, count: int) -> int:
        room, is_long = _KEPT_BYTES, self._clock > _SHORT_CONVERSATION or bool(self.in_use)
        values = [shared for shared in self._recent.values() if shared.is_lasting == lasting]
        for shared in sorted(values, key=lambda shared: shared.crossed, reverse=True):
            room, count = room - len(shared.agreed), count - 1
            if room < 0 or (count < 0 and is_long):
                return min(shared.crossed, self._clock - _RECENT_MESSAGES) + 1
        return 0

    def _fade(self, numbers: list[int]) -> None:
        for number in numbers:
            shared = self._recent.pop(number)
            del self._numbers[id(shared.value)]
            if not ADAPTERS[adapter_name(shared.value)].is_container:
                with contextlib.suppress(TypeError):  # some types take no weak reference
                    shared.value = weakref.ref(shared.value)
                    self._faded[number] = shared


def _glance(value: Any) -> object:
    if type(value) is not np.ndarray or value.nbytes > 4096 or value.dtype.hasobject:
        return None
    return value.tobytes(), value.shape, value.dtype, value.flags.writeable
