"""Values taken apart and rebuilt with their exact types, which a unittest suite can observe.

`wire` flattens a value to what a comparison needs. Here too, building never runs the sender's code.
"""

from __future__ import annotations

import builtins
import collections
import enum
import importlib
import random
import sys
from collections.abc import Callable, ItemsView, KeysView, ValuesView
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from ..values import codec
from ..values.codec import is_pandas

_library: Callable[[str], Any] = importlib.import_module  # pandas and SciPy are slow to import
_COLLECTIONS: dict[str, Any] = {
    kind.__name__: kind for kind in (tuple, list, set, frozenset, bytearray, collections.deque)
}
_MAPPINGS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (dict, collections.OrderedDict, collections.Counter, collections.defaultdict)
}
_FROM_TEXT = {
    "Decimal": "decimal",
    "Fraction": "fractions",
    "Timestamp": "pandas",
    "Timedelta": "pandas",
}
_VIEWS: dict[Any, str] = {ItemsView: "items", KeysView: "keys", ValuesView: "values"}
_TYPES = (bool, int, float, complex, str, bytes, list, tuple, dict, set, object)
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
# What one side can change while the other holds it.
MUTABLE = {"list", "set", "bytearray", "deque", *_MAPPINGS, "array", "objects", "frame", "series"}
MUTABLE |= {"Generator", "RandomState", "Random"}


def take_apart(value: Any) -> tuple[Any, ...] | None:
    """A tag and the parts that `build` takes, or None for an object that cannot be copied."""
    kind = type(value)
    name = kind.__name__
    if _COLLECTIONS.get(name) is kind:
        return name, *value
    if _MAPPINGS.get(name) is kind:
        factory = getattr(value, "default_factory", None)
        return name, factory if factory in _TYPES else None, *value, *value.values()
    if isinstance(value, np.ndarray):
        if isinstance(value, getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())):
            return None
        if value.dtype.kind == "O":
            return "objects", value.shape, *np.asarray(value).flat
        packed = _packed(value)
        return packed and ("array", packed, value.flags.writeable, kind is np.matrix)
    if isinstance(value, np.generic):
        return (packed := _packed(value)) and ("scalar", packed)
    if isinstance(value, enum.Enum):
        return None
    if isinstance(value, (int, float, complex, str)):
        return "plain", codec.encode(value)
    if isinstance(value, tuple):
        fields = getattr(kind, "_fields", None)
        return ("record", name, tuple(fields), *value) if fields else ("tuple", *value)
    if kind is range or kind is slice:
        return name, value.start, value.stop, value.step
    for view, tag in _VIEWS.items():
        if isinstance(value, view):
            return tag, *value
    if kind is type and (value in _TYPES or _is_numpy_scalar_type(value)):
        return "type", value.__name__
    if isinstance(value, np.dtype):
        return "dtype", value.str
    if isinstance(value, PurePath):
        return "path", str(value)
    if kind is np.random.Generator:
        return name, codec.encode(value.bit_generator.state)
    if kind is np.random.RandomState:
        return name, codec.encode(value.get_state(legacy=False))
    if kind is random.Random:
        return name, value.getstate()
    return _library_value(value, name, kind.__module__.partition(".")[0])


def _is_numpy_scalar_type(kind: type) -> bool:
    return getattr(np, kind.__name__, None) is kind and issubclass(kind, np.generic)


def _library_value(value: Any, name: str, package: str) -> tuple[Any, ...] | None:
    if _FROM_TEXT.get(name) == package:
        return "text", name, str(value)
    if package == "datetime" and name in ("date", "time", "datetime"):
        return "moment", name, value.isoformat()
    if package == "pandas" and name in ("NAType", "NaTType"):
        return "absent", name == "NAType"
    if is_pandas(value, "DataFrame"):
        columns = (_column(column) for _, column in value.items())
        return "frame", value.index, value.columns, *columns
    if is_pandas(value, "Series"):
        return "series", value.index, value.name, _column(value)
    if is_pandas(value, "MultiIndex"):
        return "levels", tuple(value.names), *map(value.get_level_values, range(value.nlevels))
    if is_pandas(value, "RangeIndex"):
        return "index", value.name, range(value.start, value.stop, value.step), None
    if is_pandas(value, "Index"):
        return "index", value.name, _column(value), getattr(value, "freqstr", None)
    if package == "scipy" and hasattr(value, "tocoo"):
        entries = value.tocoo()
        parts = map(_packed, (entries.data, entries.row, entries.col))
        return "sparse", value.format, name.endswith("matrix"), value.shape, *parts
    return None


def build(tag: str, parts: list[Any]) -> Any:
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](parts)
    if tag in _MAPPINGS:
        middle = len(parts) // 2 + 1
        items: Any = dict(zip(parts[1:middle], parts[middle:], strict=True))
        if tag == "defaultdict":
            return collections.defaultdict(parts[0], items)
        return _MAPPINGS[tag](items)
    return _BUILDERS[tag](*parts)


def refill(target: Any, fresh: Any) -> None:
    """Gives `target`, in place, the contents of `fresh`."""
    if not isinstance(target, type(fresh)):
        raise ValueError("an object cannot change its type")
    if isinstance(target, np.ndarray):
        if target.shape != fresh.shape:
            target.resize(fresh.shape, refcheck=target.size != fresh.size)
        if target.flags.writeable:
            target[...] = fresh
    elif isinstance(target, (dict, set)):
        target.clear()
        target.update(fresh)
    elif isinstance(target, (list, bytearray, collections.deque)):
        target.clear()
        target.extend(fresh)
    elif isinstance(target, np.random.Generator):
        target.bit_generator.state = fresh.bit_generator.state
    elif isinstance(target, np.random.RandomState):
        target.set_state(fresh.get_state(legacy=False))
    elif isinstance(target, random.Random):
        target.setstate(fresh.getstate())
    else:
        target._update_inplace(fresh)  # how pandas does `inplace=True`


def _packed(value: Any) -> Any:
    return codec.encode(np.asarray(value)) if value.dtype.kind in "biufcUM" else None


def _array(packed: bytes, writeable: bool = True, is_matrix: bool = False) -> Any:
    array = codec.decode(packed)
    array.flags.writeable = writeable
    return array.view(np.matrix) if is_matrix else array


def _objects(shape: tuple[int, ...], *items: Any) -> Any:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _column(values: Any) -> tuple[Any, ...]:
    dtype = values.dtype
    if dtype.name == "category":
        return "category", dtype.categories, _packed(values.array.codes), dtype.ordered
    if isinstance(dtype, np.dtype) and (packed := _packed(values)):
        return "numpy", packed
    return str(dtype), *values


def _values(column: Any) -> Any:
    pd = _library("pandas")
    if isinstance(column, range):
        return pd.RangeIndex(column)
    dtype, *parts = column
    if dtype == "category":
        return pd.Categorical.from_codes(_array(parts[1]), parts[0], parts[2])
    if dtype == "numpy":
        return _array(parts[0])
    return _objects((len(parts),), *parts) if dtype == "object" else pd.array(parts, dtype)


def _series(index: Any, name: Any, column: Any) -> Any:
    values = _values(column)
    return _library("pandas").Series(values, index, values.dtype, name)


def _frame(index: Any, names: Any, *columns: Any) -> Any:
    series = {number: _series(None, None, column) for number, column in enumerate(columns)}
    frame = _library("pandas").DataFrame(series, None if columns else range(len(index)))
    return frame.set_axis(index, axis=0).set_axis(names, axis=1)


def _index(name: Any, column: Any, frequency: str | None) -> Any:
    values = _values(column)
    index = _library("pandas").Index(values, values.dtype, name=name, tupleize_cols=False)
    if frequency:
        index.freq = frequency
    return index


def _sparse(form: str, is_matrix: bool, shape: Any, *parts: bytes) -> Any:
    data, rows, columns = map(_array, parts)
    sparse = _library("scipy.sparse")
    made = (sparse.coo_matrix if is_matrix else sparse.coo_array)((data, (rows, columns)), shape)
    return made.asformat(form if form in ("csr", "csc", "lil", "dok", "dia", "bsr") else "coo")


def _generator(packed: bytes, legacy: bool) -> Any:
    state = codec.decode(packed)
    # NumPy takes these offsets into its buffers on trust.
    inside = 0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4
    if state["bit_generator"] not in _BIT_GENERATORS or not inside:
        raise ValueError("not a generator's state")
    bits = getattr(np.random, state["bit_generator"])(0)
    if not legacy:
        bits.state = state
        return np.random.Generator(bits)
    made = np.random.RandomState(bits)
    made.set_state(state)
    return made


def _random(state: tuple[Any, ...]) -> random.Random:
    made = random.Random(0)
    made.setstate(state)
    return made


def _type(name: str) -> type:
    found = getattr(builtins, name, None) or getattr(np, name)
    if found not in _TYPES and not issubclass(found, np.generic):
        raise ValueError("not a type of plain data")
    return found


def _plain(packed: bytes) -> Any:
    value = codec.decode(packed)
    if type(value) not in (int, float, complex, str):
        raise ValueError("not a number or text")
    return value


def _record(name: str, fields: tuple[str, ...], *items: Any) -> Any:
    return collections.namedtuple(name, fields, rename=True)(*items)


def _moment(name: str, text: str) -> Any:
    return getattr(_library("datetime"), name).fromisoformat(text)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "array": _array,
    "objects": _objects,
    "scalar": lambda packed: _array(packed)[()],
    "plain": _plain,
    "record": _record,
    "range": range,
    "slice": slice,
    "keys": lambda *keys: dict.fromkeys(keys).keys(),
    "values": lambda *values: dict(enumerate(values)).values(),
    "items": lambda *items: dict(items).items(),
    "type": _type,
    "dtype": lambda text: np.dtype(str(text)),
    "path": Path,
    "Generator": lambda packed: _generator(packed, legacy=False),
    "RandomState": lambda packed: _generator(packed, legacy=True),
    "Random": _random,
    "text": lambda name, text: getattr(_library(_FROM_TEXT[name]), name)(text),
    "moment": _moment,
    "absent": lambda is_na: _library("pandas").NA if is_na else _library("pandas").NaT,
    "frame": _frame,
    "series": _series,
    "index": _index,
    "levels": lambda names, *levels: _library("pandas").MultiIndex.from_arrays(levels, names=names),
    "sparse": _sparse,
}
