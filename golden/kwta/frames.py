"""Bare frames: keys with no header, for a core that an FFT, an ADC or a distance engine feeds."""

from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from quiesce._support.errors import InputError
from quiesce.golden.core import Vector
from quiesce.golden.kwta import packets, workloads
from quiesce.golden.kwta.keys import weakest_reaching
from quiesce.golden.kwta.packets import FLOATS, Format, Options
from quiesce.golden.kwta.params import KwtaCore

# Each name's format, and the `key_bits` that it needs, if any.
KEY_FORMATS: dict[str, tuple[Format, int | None]] = {
    "signed": (Format.SIGNED, None),
    "unsigned": (Format.UNSIGNED, None),
    **{f"int{bits}": (Format.SIGNED, bits) for bits in (8, 16, 32)},
    **{f"uint{bits}": (Format.UNSIGNED, bits) for bits in (8, 16, 32)},
    **{kind.name.lower(): (kind, bits) for kind, (bits, _) in FLOATS.items()},
}
_LONGEST_VECTOR = 1 << 16


@dataclass(frozen=True, kw_only=True)
class Frames:
    """What the header of each frame would have said. A reply is records, ranked if the core ranks.

    k           The most winners of a frame.
    key_format  One of `KEY_FORMATS`.
    smallest    Whether the smallest keys win.
    length      The keys in a frame, and TLAST is then ignored; or None, and TLAST ends a frame.
    threshold   The value that a winner must reach, or None.
    distance    No key within so many places beats a winner.
    skip_nans   Whether NaNs are left out. Otherwise one makes its frame's reply an error.
    ids         Whether records hold IDs, not positions. By default they do if the core has IDs.
    """

    k: int
    key_format: str = "signed"
    smallest: bool = False
    length: int | None = None
    threshold: float | None = None
    distance: int = 0
    skip_nans: bool = False
    ids: bool | None = None

    def options(self, core: KwtaCore) -> Options:
        """The same for a header, if the core can do all of it."""
        if self.key_format not in KEY_FORMATS:
            raise InputError(
                f"unknown key format {self.key_format!r}; choose from {', '.join(KEY_FORMATS)}"
            )
        kind, bits = KEY_FORMATS[self.key_format]
        if bits not in (None, core.key_bits):
            raise InputError(f"{self.key_format} needs key_bits = {bits}, not {core.key_bits}")
        ranges = {
            "k": (self.k, 1, core.ranks or core.capacity),
            "a frame's length": (1 if self.length is None else self.length, 1, core.longest),
            "distance": (self.distance, 0, core.distance),
        }
        for name, (value, low, high) in ranges.items():
            if not isinstance(value, Integral) or not low <= value <= high:
                raise InputError(f"{name} on this core is from {low} to {high}, not {value!r}")
        asked = {
            "threshold": self.threshold is not None,
            "skip_nans": self.skip_nans,
            "id_bits": self.ids,
        }
        for field, wanted in asked.items():
            if wanted and not getattr(core, field):
                raise InputError(
                    f"these frames need a core that has `{field}`; set it in a TOML file"
                )
        return Options(
            format=kind,
            smallest=self.smallest,
            records=True,
            ranked=core.ranks > 0,
            ids=core.id_bits > 0 if self.ids is None else self.ids,
            threshold=self._threshold(core, kind),
            distance=self.distance,
            skip_nans=self.skip_nans,
        )

    def header(self, core: KwtaCore) -> int:
        """The constant for a framed core's `header`."""
        return packets.header_bits(core, self.k, self.options(core), self.length or 0)

    def respond(self, core: KwtaCore, frame: bytes) -> bytes:
        """The bit-true model's reply to one frame, which `packets.pack_keys` packs."""
        from quiesce.golden.kwta import model  # slow to import, as it needs Numba

        header = packets.pack_header(core, self.length or 0, self.k, self.options(core))
        return model.respond(core, header + frame)

    def vectors(self, core: KwtaCore, seed: int = 0) -> list[Vector]:
        """A self-test: a frame of each family of keys. Very long frames get only one."""
        from quiesce.golden.kwta import vectors

        rng, kind, found = np.random.default_rng(seed), self.options(core).format, []
        beats = [1, core.beats, 2, 2 * core.beats + 1 if core.ranks else 1]
        families = list(workloads.FAMILIES)[: 1 if (self.length or 0) > _LONGEST_VECTOR else None]
        for n, family in enumerate(families):
            spare = int(rng.integers(core.keys_per_beat)) * core.tkeep
            length = self.length or min(beats[n % 4] * core.keys_per_beat - spare, core.longest)
            keys = vectors.keys(core, rng, family, length, kind)
            if kind in FLOATS and n == 1:
                keys[-1] = FLOATS[kind][1] + 1  # a NaN
            valid = rng.random(length) < 0.8 if core.invalid_bit else None
            frame = packets.pack_keys(core, keys, kind, vectors.ids(core, rng, length), valid)
            frame += bytes(0 if core.tkeep else -len(frame) % core.in_bytes)
            found.append(Vector(frame, self.respond(core, frame)))
        return found

    def describe(self, core: KwtaCore) -> dict[str, Any]:
        """For a manifest."""
        options, ends = self.options(core), "TLAST" if self.length is None else "its length"
        return asdict(self) | {
            "ids": options.ids,
            "ranked": options.ranked,
            "a_frame_ends_at": ends,
        }

    def _threshold(self, core: KwtaCore, kind: Format) -> int | None:
        """As an integer key, or a float's bits."""
        if self.threshold is None:
            return None
        dtype = {Format.FLOAT16: "f2", Format.BFLOAT16: "f4", Format.FLOAT32: "f4"}.get(kind, "i8")
        limit = weakest_reaching(np.dtype(dtype), self.threshold, self.smallest)
        if kind in FLOATS:
            bits, spare = int(limit.view(f"u{limit.itemsize}")), 8 * limit.itemsize - core.key_bits
            grows = bits % (1 << spare) > 0 and (limit > 0) != self.smallest
            return (bits >> spare) + int(grows)
        low = -(1 << (core.key_bits - 1)) if kind == Format.SIGNED else 0
        if limit is None or not low <= limit < low + (1 << core.key_bits):
            raise InputError(f"a threshold of {self.threshold} is outside the range of the keys")
        return int(limit)
