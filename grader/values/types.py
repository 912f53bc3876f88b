"""One adapter for each type of value that can be copied from one process to another.

A new type takes one entry in `ADAPTERS`. Its `build` is handed whatever a worker chose to send, so
it must run none of that as code, and must raise for anything that it does not expect.
"""

from __future__ import annotations

import builtins
import collections
import importlib
import math
import random
from collections.abc import Callable, Collection
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct, convert, structs

MAX_ELEMENTS = 1 << 24
MAX_INTEGER_BYTES = 1 << 17
RAW_KINDS = "biufcUSMm"  # the dtypes whose bytes say everything
STORED_FUNCTION = "numgrade: stored function"  # the bytes of a value that holds one hold this name

Parts = tuple[Any, Collection[Any]]

_library: Callable[[str], Any] = importlib.import_module  # on first use, as most are slow to import
_SLOW = 10_000  # the cost of a value that takes a library a fraction of a millisecond to build
_BUILT_IN_TYPES = (bool, int, float, complex, str, bytes, list, tuple, dict, set, object)
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


class StoredFunction(Struct, frozen=True):
    """A function in a case, as text. `functions.revived` makes it callable."""

    text: str  # an expression for it, as feedback shows it
    preamble: tuple[str, ...]  # the statements that the expression needs
    source: str  # defines `_make`, which returns the function
    values: bytes  # the arguments of `_make`, by name
    is_own: bool = True  # rather than a library's

    def __repr__(self) -> str:
        return self.text


class Adapter(Struct, frozen=True):
    """How values of one type are taken apart, built again, compared and changed in place.

    The parts are a form, which describes the value (keys, labels, a dtype), and items, which are
    its data. Both may be anything that can itself be copied.
    """

    # Each as "package.Class", so that no library is imported to recognize it. Subclasses count.
    classes: str
    take_apart: Callable[[Any], Parts | None]  # None for a value that cannot be copied after all
    build: Callable[[Any, list[Any]], Any]
    plain: Callable[[Any], Any] | None = None  # what it is compared as, if not itself
    refill: Callable[[Any, Any], object] | None = None  # gives one value the contents of another
    is_container: bool = False  # its items are objects that others may refer to as well
    typed: Callable[[Any], str] | None = None  # source that rebuilds it, where `repr` does not
    # What building it costs, in bytes or their worth in time, beyond the size of its parts.
    cost: Callable[[Any, list[Any]], int] = lambda form, items: 0


def plain(value: Any) -> Any:
    """What a value is compared as: an array, a list, a tuple, a dict, a set or a single value.

    Only the outermost layer is converted.
    """
    if type(value) is np.ndarray and value.dtype.kind in RAW_KINDS:
        return value
    adapter = ADAPTERS.get(adapter_name(value))
    if adapter is None or adapter.plain is None:
        return value
    return adapter.plain(value)


def mapped_floats(value: Any, change: Callable[[Any], Any]) -> Any:
    """A like value, with `change` applied to each float or complex number or array in it."""
    if type(value) is np.ndarray and value.dtype.kind in RAW_KINDS:
        return np.asarray(change(value), value.dtype) if value.dtype.kind in "fc" else value
    if isinstance(value, (float, complex, np.inexact)):
        return type(value)(change(value))
    adapter = ADAPTERS.get(adapter_name(value))
    if adapter is None or (parts := adapter.take_apart(value)) is None:
        return value
    form, items = parts
    return adapter.build(form, [mapped_floats(item, change) for item in items])


def adapter_name(value: Any) -> str:
    """The key in `ADAPTERS` for this value, or "" if there is none."""
    kind: Any = type(value)
    return _name_for_class(kind)


def is_own_subclass(value: Any) -> bool:
    """Whether a copy would lose methods or attributes that the value's own class adds."""
    classes = ADAPTERS[adapter_name(value)].classes
    package = str(type(value).__module__).partition(".")[0]
    return bool(classes) and not any(kind.startswith(f"{package}.") for kind in classes.split())


@lru_cache(maxsize=512)
def _name_for_class(kind: type) -> str:
    if issubclass(kind, tuple) and hasattr(kind, "__match_args__"):
        return "namedtuple"
    for base in kind.__mro__:
        if name := _NAMES.get(f"{str(base.__module__).partition('.')[0]}.{base.__name__}"):
            return name
    return ""


def _slow(form: Any, items: list[Any]) -> int:
    return _SLOW


def _checked(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"not a {kind.__name__}")
    return value


# Python's own types


def _collection(classes: str, kind: Any, **options: Any) -> Adapter:
    return Adapter(
        classes,
        lambda value: (None, value),
        lambda _, items: kind(items),
        is_container=True,
        **options,
    )


def _mapping(classes: str, kind: Any) -> Adapter:
    return Adapter(
        classes,
        lambda value: (list(value), value.values()),
        lambda keys, items: kind(dict(zip(_checked(keys, list), items, strict=True))),
        plain=lambda value: value if type(value) is dict else dict(value),
        refill=_refill_by_update,
        is_container=True,
    )


def _set(classes: str, kind: Any, **options: Any) -> Adapter:
    return Adapter(
        classes,
        lambda value: (sorted(value, key=repr), ()),  # so that equal sets have equal bytes
        lambda members, _: kind(_checked(members, list)),
        **options,
    )


def _refill_by_update(target: Any, fresh: Any) -> None:
    target.clear()
    target.update(fresh)


def _refill_by_extend(target: Any, fresh: Any) -> None:
    target.clear()
    target.extend(fresh)


def _defaultdict_parts(value: Any) -> Parts:
    factory = value.default_factory
    return [factory if factory in _BUILT_IN_TYPES else None, list(value)], value.values()


def _defaultdict(form: Any, items: list[Any]) -> Any:
    factory, keys = form
    return collections.defaultdict(
        factory and _checked(factory, type), zip(_checked(keys, list), items, strict=True)
    )


@lru_cache(maxsize=256)
def _namedtuple_class(name: str, *fields: str) -> Any:
    return collections.namedtuple(name, fields, rename=True)


def _namedtuple_parts(value: Any) -> Parts:
    return [type(value).__name__, *type(value).__match_args__], value


def _integer_parts(value: int) -> Parts:
    return int.to_bytes(value, value.bit_length() // 8 + 1, "big", signed=True), ()


def _integer(data: bytes, _: list[Any]) -> int:
    if len(_checked(data, bytes)) > MAX_INTEGER_BYTES:
        raise ValueError("the integer is far too long")
    return int.from_bytes(data, "big", signed=True)


def _bounds(value: range | slice) -> Parts:
    return [value.start, value.stop, value.step], ()


def _type_parts(value: type) -> Parts | None:
    is_numpy = getattr(np, value.__name__, None) is value and issubclass(value, np.generic)
    return (value.__name__, ()) if is_numpy or value in _BUILT_IN_TYPES else None


def _type(name: str, _: list[Any]) -> type:
    found: Any = vars(builtins).get(name) or vars(np)[name]
    if found not in _BUILT_IN_TYPES and not issubclass(found, np.generic):
        raise ValueError("not a type of plain data")
    return found


def _from_text(module: str, name: str, **options: Any) -> Adapter:
    return Adapter(
        f"{module}.{name}",
        lambda value: (str(value), ()),
        lambda text, _: getattr(_library(module), name)(_checked(text, str)),
        **options,
    )


def _moment(name: str) -> Adapter:
    return Adapter(
        f"datetime.{name}",
        lambda value: (value.isoformat(), ()),
        lambda text, _: getattr(_library("datetime"), name).fromisoformat(text),
    )


def _fraction_as_float(value: Any) -> Any:
    return float(value) if abs(value) < 1e308 else value


def _random(state: Any, _: list[Any]) -> random.Random:
    made = random.Random(0)
    made.setstate(state)
    return made


# NumPy


def _array_parts(value: Any) -> Parts:
    """The codec copies the bytes of an ordinary array itself. This is for all other arrays."""
    array = np.asarray(value)
    if array.dtype.kind in RAW_KINDS:
        return None, [array]
    if array.dtype.names:
        return [list(array.dtype.names), array.shape], [array[name] for name in array.dtype.names]
    return array.shape, array.ravel()


def _array(form: Any, items: list[Any]) -> Any:
    if form is None:
        return _checked(items[0], np.ndarray)
    if type(form) is tuple:
        return np.fromiter(items, object, len(items)).reshape(form)
    names, shape = form
    if not items or any(_checked(item, np.ndarray).shape[: len(shape)] != shape for item in items):
        raise ValueError("the fields differ in shape")
    fields = [(name, item.dtype, item.shape[len(shape) :]) for name, item in zip(names, items)]
    made = np.zeros(shape, fields)
    for name, item in zip(names, items, strict=True):
        made[name] = item
    return made


def _plain_array(value: Any) -> Any:
    array = np.asarray(value)
    return array if array.dtype.kind in RAW_KINDS else array.tolist()


def _refill_array(target: Any, fresh: Any) -> None:
    if target.shape != fresh.shape:
        target.shape = fresh.shape
    if target.flags.writeable:
        target[...] = fresh


def _scalar_parts(value: Any) -> Parts | None:
    return (None, [np.asarray(value)]) if value.dtype.kind in RAW_KINDS else None


def _bit_generator(state: dict[str, Any]) -> Any:
    # NumPy takes these offsets into its buffers on trust.
    inside = 0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4
    if state["bit_generator"] not in _BIT_GENERATORS or not inside:
        raise ValueError("not a generator's state")
    bits = getattr(np.random, state["bit_generator"])(0)
    bits.state = state
    return bits


def _random_state(state: dict[str, Any], _: list[Any]) -> Any:
    made = np.random.RandomState(_bit_generator(state))
    made.set_state(state)
    return made


def _refill_generator(target: Any, fresh: Any) -> None:
    target.bit_generator.state = fresh.bit_generator.state


# pandas and SciPy


def _column_parts(column: Any) -> tuple[Any, Any]:
    """The dtype and the data of a Series or an Index."""
    dtype = column.dtype
    if dtype.name == "category":
        return [dtype.categories, dtype.ordered], column.array.codes
    if isinstance(dtype, np.dtype):
        return None, column.to_numpy()
    return str(dtype), list(column)


def _column(dtype: Any, data: Any) -> Any:
    pd = _library("pandas")
    if isinstance(dtype, str):
        return pd.array(_checked(data, list), dtype)
    if _checked(data, np.ndarray).ndim != 1:  # pandas would broadcast a single number
        raise ValueError("not a column")
    return data if dtype is None else pd.Categorical.from_codes(data, _labels(dtype[0]), dtype[1])


def _labels(index: Any) -> Any:
    if not isinstance(index, _library("pandas").Index):
        raise ValueError("not an index")
    return index


def _index_parts(index: Any) -> Parts:
    return [index.name, getattr(index, "freqstr", None), *_column_parts(index)], ()


def _index(form: Any, _: list[Any]) -> Any:
    name, frequency, dtype, data = form
    values = _column(dtype, data)
    index = _library("pandas").Index(values, values.dtype, name=name, tupleize_cols=False)
    if frequency:
        index.freq = frequency
    return index


def _multi_index_parts(index: Any) -> Parts:
    return [index.get_level_values(level) for level in range(index.nlevels)], ()


def _series_parts(series: Any) -> Parts:
    dtype, data = _column_parts(series)
    return [series.index, series.name, dtype], [data]


def _series(form: Any, items: list[Any]) -> Any:
    index, name, dtype = form
    values = _column(dtype, items[0])
    return _library("pandas").Series(values, _labels(index), values.dtype, name)


def _frame_parts(frame: Any) -> Parts:
    columns = [_column_parts(column) for _, column in frame.items()]
    dtypes = [dtype for dtype, _ in columns]
    return [frame.index, frame.columns, dtypes], [data for _, data in columns]


def _frame(form: Any, items: list[Any]) -> Any:
    pd = _library("pandas")
    index, names, dtypes = form
    columns = [_column(dtype, data) for dtype, data in zip(dtypes, items, strict=True)]
    if any(len(column) != len(index) for column in columns):
        raise ValueError("the columns differ in length")
    series = {at: pd.Series(column, dtype=column.dtype) for at, column in enumerate(columns)}
    frame = pd.DataFrame(series, pd.RangeIndex(len(index)))
    return frame.set_axis(_labels(index), axis=0).set_axis(_labels(names), axis=1)


def _refill_table(target: Any, fresh: Any) -> None:
    type(fresh).__init__(target, fresh)


def _sparse_parts(value: Any) -> Parts:
    entries = value.tocoo()
    is_matrix = _library("scipy.sparse").isspmatrix(value)
    return [value.format, is_matrix, value.shape, entries.coords], [entries.data]


def _sparse(form: Any, items: list[Any]) -> Any:
    layout, is_matrix, shape, coordinates = form
    sparse = _library("scipy.sparse")
    data, *axes = (_checked(part, np.ndarray) for part in (items[0], *_checked(coordinates, tuple)))
    made = (sparse.coo_matrix if is_matrix else sparse.coo_array)((data, tuple(axes)), shape)
    return made.asformat(layout if layout in ("csr", "csc", "lil", "dok", "dia", "bsr") else "coo")


def _sparse_cost(form: Any, items: list[Any]) -> int:
    """Some layouts spend memory on each row or diagonal, however few the entries."""
    layout, _, shape, coordinates = form
    longest = max(abs(_checked(length, int)) for length in _checked(shape, tuple))
    if layout == "dia":
        diagonals = np.subtract(*(_checked(axis, np.ndarray).ravel() for axis in coordinates))
        return _SLOW + 8 * longest * len(np.unique(diagonals))
    return _SLOW + longest * (128 if layout == "lil" else 8)


def _plain_sparse(value: Any) -> Any:
    return value.toarray() if math.prod(value.shape) <= MAX_ELEMENTS else value


# PyTorch


def _plain_tensor(tensor: Any) -> Any:
    dense = tensor.detach().to_dense()
    return (dense.float() if str(dense.dtype) == "torch.bfloat16" else dense).numpy(force=True)


def _tensor_parts(tensor: Any) -> Parts:
    role = "leaf" if tensor.requires_grad else "constant"
    if not tensor.is_leaf:
        role = "result"
    is_parameter = isinstance(tensor, _library("torch").nn.Parameter)
    grad = tensor.grad.detach() if tensor.is_leaf and tensor.grad is not None else None
    return [str(tensor.dtype), role, is_parameter, grad], [_plain_tensor(tensor)]


def _tensor(form: Any, items: list[Any]) -> Any:
    torch = _library("torch")
    dtype, role, is_parameter, grad = form
    # A copy in memory of PyTorch's own, which can be resized and is aligned as it expects.
    tensor = torch.from_numpy(np.array(_checked(items[0], np.ndarray))).clone()
    if dtype == "torch.bfloat16":
        tensor = tensor.bfloat16()
    if is_parameter is True:
        tensor = torch.nn.Parameter(tensor, requires_grad=False)
    tensor.requires_grad_(role != "constant").grad = grad
    return tensor.clone() if role == "result" else tensor


def _refill_tensor(target: Any, fresh: Any) -> None:
    if (target.shape, target.dtype) == (fresh.shape, fresh.dtype) and target.is_contiguous():
        target.data.copy_(fresh.data)  # its views see that too
    else:
        target.data = fresh.data
    if target.is_leaf and fresh.is_leaf:
        target.requires_grad_(fresh.requires_grad).grad = fresh.grad


def _typed_tensor(tensor: Any) -> str:
    array, options = _plain_tensor(tensor), ""
    if not array.size or str(tensor.dtype) not in ("torch.float32", "torch.int64", "torch.bool"):
        options += f", dtype={tensor.dtype}"
    if tensor.requires_grad:
        options += ", requires_grad=True"
    if not array.size:
        return f"torch.zeros({array.shape}{options})"
    if array.dtype.kind == "f":
        array = array.astype(str).astype(float)  # 0.1, and not 0.10000000149011612
    text = repr(array.tolist()).replace("inf", "torch.inf").replace("nan", "torch.nan")
    return f"torch.tensor({text}{options})"


ADAPTERS: dict[str, Adapter] = {
    "int": Adapter("builtins.int", _integer_parts, _integer, cost=lambda data, _: 1000),
    "float": Adapter(
        "builtins.float", lambda value: (float(value), ()), lambda form, _: _checked(form, float)
    ),
    "complex": Adapter(
        "builtins.complex",
        lambda value: ([float(value.real), float(value.imag)], ()),
        lambda form, _: complex(*_checked(form, list)),
    ),
    "str": Adapter(
        "builtins.str numpy.str_",
        lambda value: ([isinstance(value, np.str_), str.__str__(value)], ()),
        lambda form, _: (np.str_ if form[0] else str)(_checked(form[1], str)),
        plain=str,
    ),
    "bytes": Adapter(
        "builtins.bytes", lambda value: (bytes(value), ()), lambda form, _: _checked(form, bytes)
    ),
    "bytearray": Adapter(
        "builtins.bytearray",
        lambda value: (bytes(value), ()),
        lambda form, _: bytearray(_checked(form, bytes)),
        plain=bytes,
        refill=_refill_by_extend,
    ),
    "list": _collection("builtins.list collections.UserList", list, refill=_refill_by_extend),
    "tuple": _collection("builtins.tuple", tuple),
    "namedtuple": Adapter(
        "",
        _namedtuple_parts,
        lambda names, items: _namedtuple_class(*_checked(names, list))(*items),
        plain=tuple,
        is_container=True,
        cost=lambda names, items: 500 * len(names),
    ),
    "deque": Adapter(
        "collections.deque",
        lambda value: (value.maxlen, value),
        lambda longest, items: collections.deque(items, longest),
        plain=list,
        refill=_refill_by_extend,
        is_container=True,
    ),
    "set": _set("builtins.set", set, refill=_refill_by_update),
    "frozenset": _set("builtins.frozenset", frozenset, plain=set),
    "dict": _mapping("builtins.dict builtins.mappingproxy collections.Mapping", dict),
    "OrderedDict": _mapping("collections.OrderedDict", collections.OrderedDict),
    "Counter": _mapping("collections.Counter", collections.Counter),
    "defaultdict": Adapter(
        "collections.defaultdict",
        _defaultdict_parts,
        _defaultdict,
        plain=dict,
        refill=_refill_by_update,
        is_container=True,
    ),
    "keys": _collection(
        "builtins.dict_keys collections.KeysView",
        lambda keys: dict.fromkeys(keys).keys(),
        plain=list,
    ),
    "values": _collection(
        "builtins.dict_values collections.ValuesView",
        lambda values: dict(enumerate(values)).values(),
        plain=list,
    ),
    "items": _collection(
        "builtins.dict_items collections.ItemsView", lambda pairs: dict(pairs).items(), plain=list
    ),
    "range": Adapter(
        "builtins.range",
        _bounds,
        lambda form, _: range(*_checked(form, list)),
        plain=list,
        cost=lambda form, _: 40 * len(range(*form)),  # for whoever goes through it
    ),
    "slice": Adapter("builtins.slice", _bounds, lambda form, _: slice(*_checked(form, list))),
    "ellipsis": Adapter("builtins.ellipsis", lambda _: (None, ()), lambda form, items: ...),
    "type": Adapter("builtins.type", _type_parts, _type),
    STORED_FUNCTION: Adapter(
        "grader.StoredFunction",
        lambda value: (structs.asdict(value), ()),
        lambda fields, _: convert(fields, StoredFunction),
    ),
    "path": Adapter(
        "pathlib.PurePath", lambda value: (str(value), ()), lambda text, _: Path(text), plain=str
    ),
    "Decimal": _from_text("decimal", "Decimal"),
    "Fraction": Adapter(
        "fractions.Fraction",
        lambda value: ([value.numerator, value.denominator], ()),
        lambda form, _: _library("fractions").Fraction(form[0], form[1]),
        plain=_fraction_as_float,
        cost=lambda form, _: form[0].bit_length() * form[1].bit_length() // 1000,
    ),
    "date": _moment("date"),
    "time": _moment("time"),
    "datetime": _moment("datetime"),
    "Random": Adapter(
        "random.Random",
        lambda value: (value.getstate(), ()),
        _random,
        refill=lambda target, fresh: target.setstate(fresh.getstate()),
    ),
    "array": Adapter("numpy.ndarray", _array_parts, _array, _plain_array, _refill_array),
    "matrix": Adapter(
        "numpy.matrix",
        lambda value: (None, [np.asarray(value)]),
        lambda _, items: _checked(items[0], np.ndarray).view(np.matrix),
        _plain_array,
        _refill_array,
    ),
    "masked": Adapter(
        "numpy.MaskedArray",
        lambda value: (np.ma.getmaskarray(value), [np.asarray(value)]),
        lambda mask, items: np.ma.array(
            _checked(items[0], np.ndarray), mask=_checked(mask, np.ndarray)
        ),
        _plain_array,
        _refill_array,
        cost=_slow,
    ),
    "scalar": Adapter(
        "numpy.generic",
        _scalar_parts,
        lambda _, items: _checked(items[0], np.ndarray).reshape(())[()],
    ),
    "dtype": Adapter(
        "numpy.dtype",
        lambda value: (value.str, ()),
        lambda text, _: np.dtype(_checked(text, str)[:20]),
    ),
    "Generator": Adapter(
        "numpy.Generator",
        lambda value: (value.bit_generator.state, ()),
        lambda state, _: np.random.Generator(_bit_generator(state)),
        refill=_refill_generator,
        cost=_slow,
    ),
    "RandomState": Adapter(
        "numpy.RandomState",
        lambda value: (value.get_state(legacy=False), ()),
        _random_state,
        refill=lambda target, fresh: target.set_state(fresh.get_state(legacy=False)),
        cost=_slow,
    ),
    "Timestamp": _from_text("pandas", "Timestamp"),
    "Timedelta": _from_text("pandas", "Timedelta"),
    "NA": Adapter("pandas.NAType", lambda _: (None, ()), lambda *_: _library("pandas").NA),
    "NaT": Adapter("pandas.NaTType", lambda _: (None, ()), lambda *_: _library("pandas").NaT),
    "Index": Adapter("pandas.Index", _index_parts, _index, _plain_array, cost=_slow),
    "RangeIndex": Adapter(
        "pandas.RangeIndex",
        lambda index: ([index.start, index.stop, index.step, index.name], ()),
        lambda form, _: _library("pandas").RangeIndex(*form[:3], name=form[3]),
        _plain_array,
        cost=lambda form, _: _SLOW + 8 * len(range(*form[:3])),
    ),
    "MultiIndex": Adapter(
        "pandas.MultiIndex",
        _multi_index_parts,
        lambda levels, _: _library("pandas").MultiIndex.from_arrays(list(map(_labels, levels))),
        list,
        cost=_slow,
    ),
    "Series": Adapter(
        "pandas.Series",
        _series_parts,
        _series,
        _plain_array,
        _refill_table,
        typed=lambda series: f"pd.Series({series.tolist()!r})",
        cost=_slow,
    ),
    "DataFrame": Adapter(
        "pandas.DataFrame",
        _frame_parts,
        _frame,
        lambda frame: {name: _plain_array(column) for name, column in frame.items()},
        _refill_table,
        typed=lambda frame: f"pd.DataFrame({frame.to_dict('list')!r})",
        cost=lambda form, columns: _SLOW * (1 + len(columns)),
    ),
    "sparse": Adapter(
        "scipy.spmatrix scipy.sparray scipy.dok_matrix scipy.dok_array",
        _sparse_parts,
        _sparse,
        _plain_sparse,
        cost=_sparse_cost,
    ),
    "tensor": Adapter(
        "torch.Tensor",
        _tensor_parts,
        _tensor,
        _plain_tensor,
        _refill_tensor,
        typed=_typed_tensor,
        cost=lambda form, items: 1000,
    ),
    "Size": Adapter(
        "torch.Size",
        lambda size: (list(size), ()),
        lambda lengths, _: _library("torch").Size(_checked(lengths, list)),
        plain=tuple,
    ),
    "torch dtype": Adapter(
        "torch.dtype",
        lambda dtype: (str(dtype).removeprefix("torch."), ()),
        lambda name, _: _checked(vars(_library("torch"))[name], _library("torch").dtype),
    ),
    "device": _from_text("torch", "device"),
    "torch Generator": Adapter(
        "torch.Generator",
        lambda generator: (generator.get_state(), ()),
        lambda state, _: _library("torch").Generator().set_state(state),
        refill=lambda target, fresh: target.set_state(fresh.get_state()),
    ),
}
_NAMES = {kind: name for name, adapter in ADAPTERS.items() for kind in adapter.classes.split()}
