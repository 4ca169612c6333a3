"""The core that learns or recalls when the user names none."""

import dataclasses
from typing import Any

from quiesce.golden.rotor.learning.layout import MAX_ROWS, Layout
from quiesce.golden.rotor.learning.packets import too_small
from quiesce.golden.rotor.params import RotorCore, bits_for
from quiesce.kinds import load_core

PRESET = load_core("rotor-learn", RotorCore)


def sized_core(layout: Layout, patterns: int = 1, stages: int = 1) -> RotorCore:
    """The preset `rotor-learn`, with any size that is too small raised to a power of two.

    Most jobs therefore share one compiled core, and one bitstream. Sizes change no result.
    """
    needed = too_small(PRESET, layout, patterns, stages)
    sizes: dict[str, Any] = {name: 1 << bits_for(size) for name, size in needed.items()}
    sizes["units"] = min(sizes.get("units", PRESET.units), MAX_ROWS // layout.dim)
    sizes["words"] = max(sizes.get("words", PRESET.words), sizes["units"] * layout.dim)
    return dataclasses.replace(PRESET, dim=layout.dim, **sizes)
