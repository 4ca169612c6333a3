"""Keys as the signed codes that drive the neurons. Every map here keeps order."""

import math
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from quiesce._support.errors import InputError
from quiesce.golden.kwta.lists import Lists
from quiesce.golden.kwta.packets import FLOATS, Format, Ints, Options, is_nan
from quiesce.golden.kwta.params import KwtaCore


def native_format(core: KwtaCore, dtype: np.dtype[Any]) -> Format | None:
    """The format in which a core reads values of `dtype` as they are, if there is one."""
    bits = 8 * dtype.itemsize
    if dtype.name.upper() in Format.__members__:
        return Format[dtype.name.upper()] if bits == core.key_bits else None
    if bits > core.key_bits or dtype.kind not in "biu":
        return None
    return Format.SIGNED if dtype.kind == "i" else Format.UNSIGNED


def encode(core: KwtaCore, keys: NDArray[Any], options: Options) -> NDArray[np.int32]:
    """What the core's input stage makes of keys, or of their bits. The best has the top code."""
    sign, spare = 1 << (core.key_bits - 1), 32 - core.key_bits
    codes = _raw(keys).astype(np.int32)
    codes <<= spare
    codes >>= spare  # extends the sign
    if options.format in FLOATS:
        codes[codes == -sign] = 0  # −0 joins +0
        codes ^= (codes >> 31) & (sign - 1)
    elif options.format == Format.UNSIGNED:
        codes ^= -sign
    return np.invert(codes, out=codes) if options.smallest else codes


def decode(core: KwtaCore, codes: NDArray[Any], options: Options) -> NDArray[np.int64]:
    """The bits of the keys that have these codes."""
    sign = 1 << (core.key_bits - 1)
    keys = (~codes if options.smallest else codes).astype(np.int64)
    if options.format in FLOATS:
        keys ^= (keys >> 63) & (sign - 1)
    elif options.format == Format.UNSIGNED:
        keys ^= sign
    return keys & (2 * sign - 1)


def weakest_reaching(dtype: np.dtype[Any], threshold: Any, smallest: bool) -> Any:
    """The weakest value of a type that reaches a threshold, or None if none does."""
    if not isinstance(threshold, Real) or threshold != threshold:
        raise InputError(f"threshold must be one number, not {threshold!r}")
    exact = _exact(threshold)
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if exact < low if smallest else exact > high:
            return None
        return dtype.type((math.floor if smallest else math.ceil)(min(max(exact, low), high)))
    with np.errstate(over="ignore"):
        wide = np.array(threshold, np.longdouble if dtype.itemsize > 8 else np.float64)
        near = wide.astype(dtype)[()]
        found = _exact(near.astype(wide.dtype))
        if found > exact if smallest else found < exact:
            return np.nextafter(near, dtype.type(-np.inf if smallest else np.inf))
    return near


def contestants(core: KwtaCore, lists: Lists, options: Options) -> tuple[Lists, Ints | None]:
    """The codes of the keys that the filters leave; and their places, unless no filter is in use.

    The lists hold keys, or their bits.
    """
    codes = lists._replace(keys=encode(core, lists.keys, options))
    if lists.valid is None and not options.filters:
        return codes, None
    live = np.ones(len(lists.keys), np.bool_) if lists.valid is None else lists.valid.copy()
    if options.skip_nans:
        live &= ~is_nan(core, _raw(lists.keys), options.format)
    if options.threshold is not None:
        live &= codes.keys >= encode(core, np.array([options.threshold]), options)
    if options.distance:
        from quiesce.golden.kwta.kernel import local_maxima  # slow to import, as it needs Numba

        live = local_maxima(codes.keys, lists.ends, options.distance, live)
    return codes.only(live), np.flatnonzero(live)


def _exact(number: Any) -> Any:
    """As a number that Python compares with any other exactly."""
    if isinstance(number, Integral):
        return int(number)
    return Fraction(*number.as_integer_ratio()) if abs(number) < math.inf else float(number)


def _raw(keys: NDArray[Any]) -> NDArray[Any]:
    return keys if keys.dtype.kind in "iub" else keys.view(f"u{keys.itemsize}")
