"""The KWTA core's packets.

A request is a header beat and then the keys, `keys_per_beat` to a beat, the first key lowest. The
header's `format` says which of two forms the exchange has.

- A *counted* request gives its length. Its reply is the winners, as mask words or as indices, and
  then a trailer with the status.
- An *open* request ends where its packet does. Its reply is a status record, and then a record for
  each winner, or a weight for each key.

A settings beat may come before the header, and then a threshold's beat if the settings say so. A
reply to a bad request is the trailer, or the status record, alone.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quiesce._support.errors import InputError
from quiesce.golden import bits
from quiesce.golden.kwta.params import MAX_CAPACITY, MAX_GAIN_SHIFT, WORD_BITS, KwtaCore

Ints = NDArray[np.int64]

HEADER = bits.adjacent(length=13, format=3, k=13, smallest=1, indices=1, paper=1)
OPEN_HEADER = bits.adjacent(
    tail=5, temperature=5, key_format=3, format=3, k=13, smallest=1, ranked=1, ids=1
)
# The step is hλ = 2**-step. The gain is λ = 2**(gain − 1), or the core's own if the field is zero.
SETTINGS = {
    "step": bits.Field(0, 4),
    "gain": bits.Field(4, 4),
    "skip_nans": bits.Field(9, 1),
    "threshold": bits.Field(10, 1),
    "format": HEADER["format"],
    "distance": bits.Field(16, 16),
}
TRAILER = bits.adjacent(status=8, steps=24)
STATUS_RECORD = bits.adjacent(status=8, count=24, marker=WORD_BITS)
RECORD = bits.adjacent(id=WORD_BITS, key=WORD_BITS)
LONG_RECORD = bits.adjacent(id=2 * WORD_BITS, key=WORD_BITS)  # for IDs of more than a word
PREFIX, WEIGHTS, RECORDS = 5, 6, 7  # the values of `format` for settings and for open requests
MARKER = (1 << WORD_BITS) - 1
WEIGHT_FRACTION_BITS = 24
SCHEDULES = ("fast", "paper")
_WORD_BYTES, _RECORD_BYTES = WORD_BITS // 8, WORD_BITS // 4
_STEPS = [2.0**-n for n in range(MAX_CAPACITY.bit_length())]
_GAINS = [2**n for n in range(MAX_GAIN_SHIFT + 1)]
_PACKED_BYTES = 1 << 18  # packed at a time, so that they stay in the cache


class Format(IntEnum):
    """How a list's keys are read."""

    SIGNED = 0
    UNSIGNED = 1
    FLOAT16 = 2
    BFLOAT16 = 3
    FLOAT32 = 4


# For each floating-point format: the `key_bits` that it needs, and the bits of its infinity.
FLOATS = {
    Format.FLOAT16: (16, 0x7C00),
    Format.BFLOAT16: (16, 0x7F80),
    Format.FLOAT32: (32, 0x7F800000),
}


class Status(IntEnum):
    """Where several faults apply, the lowest is reported."""

    OK = 0
    BAD_LENGTH = 1  # no keys, or more than the core takes
    BAD_K = 2  # above a counted or soft list's length, the capacity, or the ranks that it needs
    BAD_FORMAT = 3  # unknown, a float of another width than the core's keys, or a soft float
    BAD_SIZE = 4  # the packet does not match its length, or ends within a key
    NAN = 5
    NOT_BUILT = 6  # the core lacks the part, the step or the distance that the request asks for
    BAD_TABLE = 7  # a tanh table failed its check at reset, so the build is faulty
    UNDECIDED = 8  # the gain was too low for the network to settle


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a header says about a list, beside its length and K.

    `records` or a `temperature` make an open request. `ranked` and `ids` go with `records`, and
    `indices`, `schedule`, `step` and `gain` with a counted request. The temperature is
    2**temperature keys. The threshold is an integer key, or a float's bits.
    """

    format: Format = Format.SIGNED
    smallest: bool = False
    indices: bool = False
    schedule: str = "fast"
    records: bool = False
    ranked: bool = False
    ids: bool = False
    temperature: int | None = None
    step: float = 1
    gain: float | None = None
    threshold: int | None = None
    distance: int = 0
    skip_nans: bool = False

    def __post_init__(self) -> None:
        if self.schedule not in SCHEDULES:
            raise InputError(f"unknown schedule {self.schedule!r}; choose fast or paper")
        if (self.ranked or self.ids) and not self.records:
            raise InputError("ranked and ids need records=True")
        if self.records + self.soft + (self.indices or self.schedule == "paper") > 1:
            raise InputError("ask for records, or a temperature, or indices and a schedule")
        if not isinstance(self.step, Real) or self.step not in _STEPS:
            raise InputError(
                f"step must be a power of two from 1 down to 1/4096, not {self.step!r}"
            )
        if self.gain is not None and (not isinstance(self.gain, Real) or self.gain not in _GAINS):
            most = 2**MAX_GAIN_SHIFT
            raise InputError(f"gain must be a power of two from 1 to {most}, not {self.gain!r}")

    @property
    def step_shift(self) -> int:
        return round(-math.log2(self.step))

    def gain_shift(self, core: KwtaCore) -> int:
        return core.gain_shift if self.gain is None else round(math.log2(self.gain))

    @property
    def filters(self) -> bool:
        return self.threshold is not None or self.distance > 0 or self.skip_nans

    @property
    def soft(self) -> bool:
        return self.temperature is not None

    @property
    def open(self) -> bool:
        return self.records or self.soft


DEFAULTS = Options()


class Request(NamedTuple):
    keys: Ints  # their raw bits
    k: int
    options: Options
    ids: NDArray[np.uint64]  # what the records carry: the user's IDs, or the positions
    valid: NDArray[np.bool_]  # not marked invalid


class Winners(NamedTuple):
    status: Status
    steps: int
    winners: Ints  # ascending indices


class Records(NamedTuple):
    status: Status
    ids: NDArray[Any]  # or positions
    keys: Ints  # their raw bits


class Weights(NamedTuple):
    status: Status
    weights: NDArray[np.float64]


def formats(core: KwtaCore) -> list[Format]:
    """The key formats that a core reads."""
    floats = [name for name, (bits, _) in FLOATS.items() if bits == core.key_bits]
    return [Format.SIGNED, Format.UNSIGNED, *floats]


def header_bits(core: KwtaCore, k: int, options: Options = DEFAULTS, length: int = 0) -> int:
    """The header word, and above it the settings word and the threshold: a framed core's `header`.

    They may hold values that the core refuses. An open request holds only the keys in its last
    beat. Give a length of 0 to leave that to TKEEP.
    """
    if options.open:
        announce, tail = RECORDS if options.records else WEIGHTS, length % core.keys_per_beat
        low = (tail, options.temperature or 0, options.format, announce)
        header = _join(OPEN_HEADER, *low, k, options.smallest, options.ranked, options.ids)
    else:
        paper = options.schedule == "paper"
        header = _join(HEADER, length, options.format, k, options.smallest, options.indices, paper)
    gain = 0 if options.gain is None else options.gain_shift(core) + 1
    limited = options.threshold is not None
    chosen = (options.step_shift, gain, options.skip_nans, limited)
    settings = _join(SETTINGS, *chosen, PREFIX, options.distance)
    threshold = int(_key_bits(core, np.array([options.threshold or 0]), options.format)[0])
    words = header, settings if any(chosen) or options.distance else 0, threshold & MARKER
    return sum(word << (WORD_BITS * n) for n, word in enumerate(words))


@functools.lru_cache(maxsize=256)  # a batch has few different headers
def pack_header(core: KwtaCore, length: int, k: int, options: Options = DEFAULTS) -> bytes:
    """A request's beats before its keys: any settings and threshold, and the header."""
    whole = header_bits(core, k, options, length)
    header, settings, threshold = ((whole >> (WORD_BITS * n)) & MARKER for n in range(3))
    words = [settings] * (settings != 0) + [threshold] * (options.threshold is not None) + [header]
    return b"".join(word.to_bytes(core.in_bytes, "little") for word in words)


def pack_keys(
    core: KwtaCore,
    keys: ArrayLike,
    key_format: Format = Format.SIGNED,
    ids: ArrayLike | None = None,
    valid: ArrayLike | None = None,
) -> bytes:
    """What follows a header, with no padding after the last key.

    The keys are integers, or floats of the format's own dtype. NumPy has no bfloat16, so pass
    those, or any other float, as their bits. A key is marked invalid where `valid` is false.
    """
    row = _one_list(keys)
    body = np.zeros((1, _body_bytes(core, len(row))), np.uint8)
    _fill(core, body, row[None], key_format, ids, valid)
    is_full = core.keys_per_beat * core.entry_bytes == core.in_bytes
    return body.tobytes()[: len(row) * core.entry_bytes if is_full else None]


def pack_request(
    core: KwtaCore,
    keys: ArrayLike,
    k: int,
    options: Options = DEFAULTS,
    ids: ArrayLike | None = None,
    valid: ArrayLike | None = None,
) -> bytes:
    """A request for the `k` best of `keys`, in whole beats. `pack_keys` says what keys may be."""
    return pack_requests(core, _one_list(keys)[None], k, options, ids, valid)[0]


def pack_requests(
    core: KwtaCore,
    rows: NDArray[Any],
    k: ArrayLike,
    options: Options = DEFAULTS,
    ids: ArrayLike | None = None,
    valid: ArrayLike | None = None,
) -> list[bytes]:
    """A request for each row of a matrix, with one K for all or one for each."""
    (count, length), ks = rows.shape, np.asarray(k)
    for extreme in (ks.min(initial=0), ks.max(initial=0)):
        pack_header(core, length, int(extreme), options)  # refuses a K that does not fit
    header = pack_header(core, length, 0, options)
    size = len(header) + _body_bytes(core, length)
    stride = max(1, _PACKED_BYTES // size)
    scratch = np.zeros((min(stride, count), size), np.uint8)
    scratch[:, : len(header)] = np.frombuffer(header, np.uint8)
    words = scratch.view("<u4")[:, (len(header) - core.in_bytes) // _WORD_BYTES]
    headers = np.broadcast_to(words[:1] | (ks.astype("<u4") << HEADER["k"].offset), count)
    extras = [None if one is None else _for_each_key(one, rows.shape) for one in (ids, valid)]
    requests = []
    for first in range(0, count, stride):
        part, used = slice(first, first + stride), min(stride, count - first)
        words[:used] = headers[part]
        given = (None if one is None else one[part] for one in extras)
        _fill(core, scratch[:used, len(header) :], rows[part], options.format, *given)
        requests += scratch[:used].view(f"V{size}").ravel().tolist()
    return requests


def is_open(packet: bytes, core: KwtaCore | None = None) -> bool:
    """Whether a request is of the open form. One with settings needs its `core`."""
    packet = _without_settings(core, packet)[2] if core else packet
    return len(packet) >= _WORD_BYTES and _split(HEADER, packet)["format"] in (WEIGHTS, RECORDS)


def unpack_request(core: KwtaCore, packet: bytes) -> Request | Status:
    """What the core reads from a packet, or the status with which it refuses it."""
    settings, threshold, packet = _without_settings(core, packet)
    if len(packet) < _WORD_BYTES:
        return Status.BAD_LENGTH
    header = _split(OPEN_HEADER if is_open(packet) else HEADER, packet)
    entries = _entries(core, packet, header.get("tail", header.get("length", 0)))
    key_format, n, k = header.get("key_format", header["format"]), len(entries), header["k"]
    soft, records = header["format"] == WEIGHTS, header["format"] == RECORDS
    ranked, ids = (records and bool(header[name]) for name in ("ranked", "ids"))
    paper, indices = (bool(header.get(name)) for name in ("paper", "indices"))
    counted = not (soft or records)

    stream = len(packet) > (1 + core.beats) * core.in_bytes
    length = header.get("length", max(n, core.capacity + 1) if stream else n)
    longest = core.longest if records else core.capacity
    ranked |= records and core.ranker_only
    most = core.ranks if core.ranks and (ranked or stream) else core.capacity
    keys = (entries[:, 0] & np.uint64((1 << core.key_bits) - 1)).astype(np.int64)
    valid = (entries[:, 0] >> np.uint64(8 * core.key_bytes - 1)) & np.uint64(core.invalid_bit) == 0
    tested = np.append(keys[valid & (not settings["skip_nans"])], threshold or 0)
    asked = {"paper": paper, "soft": soft, "ranks": ranked, "id_bits": ids}
    asked |= {name: bool(settings[name]) for name in ("threshold", "skip_nans")}
    filters = settings["threshold"] or settings["skip_nans"] or settings["distance"]
    faults = {
        Status.BAD_LENGTH: not 1 <= length <= longest,
        Status.BAD_K: k > (most if records else length),
        Status.BAD_FORMAT: key_format not in formats(core) or (soft and key_format in FLOATS),
        Status.BAD_SIZE: n != length or len(packet) % core.entry_bytes,
        Status.NAN: is_nan(core, tested, key_format).any(),
        Status.NOT_BUILT: any(asked[part] and not getattr(core, part) for part in asked)
        or (counted and core.ranker_only)
        or (soft and (filters or not valid.all()))
        or settings["distance"] > core.distance
        or settings["step"] > core.finest_shift,
    }
    if any(faults.values()):
        return next(status for status, found in faults.items() if found)

    if threshold is not None and key_format == Format.SIGNED:
        threshold -= (threshold >> (core.key_bits - 1)) << core.key_bits
    options = Options(
        format=Format(key_format),
        smallest=bool(header["smallest"]),
        indices=indices,
        schedule=SCHEDULES[paper],
        records=records,
        ranked=ranked,
        ids=ids,
        temperature=header["temperature"] if soft else None,
        step=2.0 ** -(settings["step"] * counted),
        gain=2 ** (settings["gain"] - 1) if settings["gain"] and counted else None,
        threshold=threshold,
        distance=settings["distance"],
        skip_nans=bool(settings["skip_nans"]),
    )
    names = entries[:, -1] & np.uint64((1 << core.id_bits) - 1) if ids else np.arange(n)
    return Request(keys, k, options, names.astype(np.uint64), valid)


def is_nan(core: KwtaCore, keys: NDArray[Any], key_format: int) -> NDArray[np.bool_]:
    """Of keys' raw bits."""
    infinity = FLOATS[Format(key_format)][1] if key_format in FLOATS else MARKER
    return np.asarray(keys.astype(np.int64) & ((1 << (core.key_bits - 1)) - 1) > infinity)


def pack_trailer(core: KwtaCore, status: Status, steps: int = 0) -> bytes:
    """The last beat of a counted request's reply."""
    return _join(TRAILER, status, steps).to_bytes(core.out_bytes, "little")


def pack_reply(core: KwtaCore, mask: NDArray[np.bool_], steps: int, indices: bool) -> bytes:
    """The reply to a valid counted request."""
    words = np.packbits(np.pad(mask, (0, -len(mask) % WORD_BITS)), bitorder="little").view("<u4")
    body = _beats(core, np.flatnonzero(mask) if indices else words)
    return body + pack_trailer(core, Status.OK, steps)


def unpack_reply(packet: bytes, indices: bool = False, beat_bytes: int = _WORD_BYTES) -> Winners:
    """Read a counted request's reply. `beat_bytes` is the core's `reply_bytes`."""
    body = _words(packet, beat_bytes)[:-1].copy()
    trailer = _split(TRAILER, packet[-beat_bytes:])
    winners = body if indices else np.unpackbits(body.view("u1"), bitorder="little").nonzero()[0]
    return Winners(Status(trailer["status"]), trailer["steps"], winners.astype(np.int64))


def unpack_masks(
    core: KwtaCore, replies: Sequence[bytes], lengths: Ints
) -> tuple[Ints, Ints, NDArray[np.bool_]]:
    """Many replies of masks: the statuses, the steps, and the winners of all lists end to end."""
    words = _words(b"".join(replies), core.out_bytes)
    sizes = np.fromiter(map(len, replies), np.int64, len(replies)) // core.out_bytes
    trailers = words[sizes.cumsum() - 1].astype(np.int64)
    flags = np.unpackbits(np.ascontiguousarray(words).view("u1"), bitorder="little").view(np.bool_)
    answered = np.where(sizes > 1, lengths, 0)
    runs = np.column_stack([answered, WORD_BITS * sizes - answered]).ravel()
    won = np.zeros(lengths.sum(), np.bool_)
    won[np.repeat(sizes > 1, lengths)] = flags[np.repeat(np.arange(len(runs)) % 2 == 0, runs)]
    return trailers & 0xFF, trailers >> TRAILER["steps"].offset, won


def pack_status(core: KwtaCore, status: Status, count: int = 0) -> bytes:
    """The first record of an open request's reply. `count` records or weights follow it."""
    return _join(STATUS_RECORD, status, count, MARKER).to_bytes(core.record_bytes, "little")


def pack_records(core: KwtaCore, ids: NDArray[Any], keys: Ints) -> bytes:
    records = np.column_stack([ids.astype(np.uint64), keys.astype(np.uint64)])
    body = records.astype(f"<u{core.record_bytes // 2}").tobytes()
    return pack_status(core, Status.OK, len(ids)) + body


def unpack_records(packet: bytes) -> Records:
    """Read a reply of records. IDs of more than 32 bits come as `uint64`."""
    count = _split(TRAILER, packet)["steps"]
    half = len(packet) // (count + 1) // 2
    ids, keys = np.frombuffer(packet, f"<u{half}").reshape(-1, 2)[1:].T
    id_type = np.int64 if half == _WORD_BYTES else np.uint64
    return Records(Status(packet[0]), ids.astype(id_type), keys.astype(np.int64))


def unpack_all_records(
    core: KwtaCore, replies: Sequence[bytes]
) -> tuple[Ints, Ints, NDArray[np.uint64], Ints]:
    """Many replies of records: the statuses, the counts, and all IDs and keys end to end."""
    records = np.frombuffer(b"".join(replies), f"<u{core.record_bytes // 2}").reshape(-1, 2)
    sizes = np.fromiter(map(len, replies), np.int64, len(replies)) // core.record_bytes
    firsts = sizes.cumsum() - sizes
    ids, keys = np.delete(records, firsts, axis=0).T
    statuses = (records[firsts, 0] & 0xFF).astype(np.int64)
    return statuses, sizes - 1, ids.astype(np.uint64), keys.astype(np.int64)


def pack_weights(core: KwtaCore, weights: NDArray[np.float64]) -> bytes:
    words = _beats(core, weights * 2**WEIGHT_FRACTION_BITS)
    return pack_status(core, Status.OK, len(weights)) + words


def unpack_weights(packet: bytes, beat_bytes: int = _WORD_BYTES) -> Weights:
    words, count = _words(packet, beat_bytes), _split(TRAILER, packet)["steps"]
    return Weights(Status(packet[0]), words[len(words) - count :] / 2**WEIGHT_FRACTION_BITS)


def layout(core: KwtaCore) -> dict[str, Any]:
    """Every packet, described for a manifest."""
    ids = f"; an ID starts at byte {core.entry_bytes // 2} of each" if core.id_bits else ""
    settings = {
        "word": _places(SETTINGS),
        "format": {"SETTINGS": PREFIX},
        "place": "an optional beat before the header; if threshold is 1, that key's beat is next",
    }
    return {
        **({"settings": settings} if core.reads_settings else {}),
        "request": {
            "header": _places(HEADER),
            "keys": f"{core.keys_per_beat} a beat after the header, in {core.entry_bytes} bytes "
            f"each, the first lowest; bits above the low {core.key_bits} are ignored{ids}",
            "format": {name.name: name.value for name in formats(core)},
        },
        "reply": {
            "mask": f"ceil(length / {WORD_BITS}) beats; bit 0 of the first is key 0",
            "indices": "k beats in place of the mask, ascending",
            "trailer": _places(TRAILER),
            "status": {status.name: status.value for status in Status},
        },
        "records": {
            "header": _places(OPEN_HEADER),
            "format": {"RECORDS": RECORDS, **({"WEIGHTS": WEIGHTS} if core.soft else {})},
            "longest": core.longest,
            "reply": "the status record, and then count records, or count weights in a beat each",
            "status_record": _places(STATUS_RECORD),
            "record": _places(RECORD if core.record_bytes == _RECORD_BYTES else LONG_RECORD),
        },
    }


def _one_list(keys: ArrayLike) -> NDArray[Any]:
    row = np.asarray(keys)
    if row.ndim != 1:
        raise InputError(f"a request holds one list, not an array of shape {row.shape}")
    return row


def _for_each_key(values: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    given = np.asarray(values)
    if given.shape not in (shape, shape[1:]):
        raise InputError(f"{shape[1]} keys need as many IDs or marks, not the shape {given.shape}")
    return np.broadcast_to(given, shape)


def _body_bytes(core: KwtaCore, length: int) -> int:
    return -(-length // core.keys_per_beat) * core.in_bytes


def _fill(
    core: KwtaCore,
    body: NDArray[np.uint8],
    rows: NDArray[Any],
    key_format: Format,
    ids: ArrayLike | None = None,
    valid: ArrayLike | None = None,
) -> None:
    """Write each row's keys, marks and IDs into its row of `body`, which is otherwise zero."""
    halves, length = 1 + (core.id_bits > 0), rows.shape[1]
    words = body.view(f"<u{core.entry_bytes // halves}")
    slots, each = core.in_bytes // core.entry_bytes, core.keys_per_beat
    # Keys that do not fill the narrowest port take the low end of each beat.
    places: Any = slice(0, length * halves * (slots // each), halves * (slots // each))
    if 1 < each < slots:
        places = np.arange(length) // each * slots + np.arange(length) % each
    keys = _key_bits(core, rows, key_format)
    if core.key_bits < 8 * words.itemsize:
        keys = keys.astype(words.dtype) & words.dtype.type((1 << core.key_bits) - 1)
    if valid is not None:
        if not core.invalid_bit:
            raise InputError("marking keys invalid needs a core that has `invalid_bit`")
        marks = np.logical_not(_for_each_key(valid, rows.shape)).astype(words.dtype)
        keys |= marks << words.dtype.type(8 * core.key_bytes - 1)
    words[:, places] = keys
    if ids is not None:
        names, top = _for_each_key(ids, rows.shape), (1 << core.id_bits) - 1
        if not _within(names, 0, top):
            raise InputError(f"IDs on this core are integers from 0 to {top}")
        if core.id_bits:
            words[:, 1:][:, places] = names


def _key_bits(core: KwtaCore, keys: NDArray[Any], key_format: Format) -> NDArray[Any]:
    if keys.dtype.name.upper() == key_format.name:
        keys = keys.astype(keys.dtype.newbyteorder("="), copy=False).view(f"u{keys.itemsize}")
    low = -(1 << (core.key_bits - 1)) if key_format == Format.SIGNED else 0
    high = low + (1 << core.key_bits) - 1
    if not _within(keys, low, high):
        raise InputError(f"{key_format.name} keys on this core are integers from {low} to {high}")
    return keys


def _within(values: NDArray[Any], low: int, high: int) -> bool:
    """Whether they are integers in a range. Their type may say so, without a look at each."""
    if values.dtype.kind not in "iu":
        return not values.size or (values.dtype.kind == "b" and high > 0)
    limits = np.iinfo(values.dtype)
    above = limits.min >= low or int(values.min(initial=0)) >= low
    return above and (limits.max <= high or int(values.max(initial=0)) <= high)


def _without_settings(core: KwtaCore, packet: bytes) -> tuple[dict[str, int], int | None, bytes]:
    """A request's settings, its threshold's bits, and what follows them."""
    settings = _split(SETTINGS, packet)
    if not core.reads_settings or settings["format"] != PREFIX:
        return dict.fromkeys(SETTINGS, 0), None, packet
    rest = packet[core.in_bytes :]
    if not settings["threshold"]:
        return settings, None, rest
    threshold = int.from_bytes(rest[:_WORD_BYTES], "little") & ((1 << core.key_bits) - 1)
    return settings, threshold if core.threshold else 0, rest[core.in_bytes :]


def _entries(core: KwtaCore, packet: bytes, tail: int) -> NDArray[np.uint64]:
    """A row for each key and its ID, less those that `tail` or a short last beat leaves out."""
    body, each, halves = packet[core.in_bytes :], core.keys_per_beat, 1 + (core.id_bits > 0)
    beats = -(-len(body) // core.in_bytes)
    words = np.frombuffer(
        body.ljust(beats * core.in_bytes, b"\0"), f"<u{core.entry_bytes // halves}"
    )
    slots = words.reshape(beats, core.in_bytes // core.entry_bytes, halves)
    entries = slots[:, :each].reshape(-1, halves).astype(np.uint64)
    return entries[: len(entries) - (-tail % each)][: len(body) // core.entry_bytes]


def _beats(core: KwtaCore, words: NDArray[Any]) -> bytes:
    """A word at the low end of each beat."""
    beats = np.zeros((len(words), core.out_bytes // _WORD_BYTES), "<u4")
    beats[:, 0] = words
    return beats.tobytes()


def _words(packet: bytes, beat_bytes: int) -> NDArray[np.uint32]:
    return np.frombuffer(packet, "<u4")[:: beat_bytes // _WORD_BYTES]


def _join(record: bits.Record, *values: int) -> int:
    word = 0
    for (name, field), value in zip(record.items(), values, strict=True):
        if not 0 <= value < 1 << field.bits:
            most = (1 << field.bits) - 1
            raise InputError(f"a packet's {name} is from 0 to {most}, not {value}")
        word |= int(value) << field.offset
    return word


def _split(record: bits.Record, beat: bytes) -> dict[str, int]:
    word = int.from_bytes(beat[:_WORD_BYTES], "little")
    return {name: (word >> f.offset) & ((1 << f.bits) - 1) for name, f in record.items()}


def _places(record: bits.Record) -> dict[str, dict[str, int]]:
    return {name: {"lsb": field.offset, "bits": field.bits} for name, field in record.items()}
