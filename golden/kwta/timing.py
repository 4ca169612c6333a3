"""How many clocks a KWTA core takes. The hardware names each delay, and tests hold it to these."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from quiesce.golden.kwta.params import KwtaCore, TableFormat

GROUP = 4  # bits that one look-up table counts
MANY_LANES = 16  # so many lie far apart
DROP_CLOCKS = 2  # in the loader, to drop a stream's sure losers
INTERPOLATE_CLOCKS = 6  # a ROM and a multiplier, each between registers, and a sum

# The clocks of each part, beside those that count ones or read a RAM.
_STAGE = 4  # of the radix select: total, word, write, and the keys' update
_LIST = 15  # loader, ties, picker and writer
_LEAN = 4  # of those, what a lean picker and writer leave out
_RANKER = 4  # compare, enter, empty the chain, and copy the tags
_LOOP = 13  # of the network: the state, the sums' inputs, the common mode and the context
_NETWORK = 3  # a list's way to the lanes and back
_SOFT_SWEEP = 14  # the soft output's lanes, its sum, and θ
_SOFT = 13  # a list's way to those lanes and back
_RANKER_ONLY = 7  # loader and writer


def rams_are_far(core: "KwtaCore") -> bool:
    """A wide core has so many RAMs that some lie far from their logic."""
    return core.keys_per_beat >= 8


def is_lean(core: "KwtaCore") -> bool:
    """A core that works on one key at a time is small, and needs fewer registers on its paths."""
    return core.ranker_only or core.keys_per_beat == core.lanes == 1


def blank_heads(core: "KwtaCore") -> bool:
    """Whether each block of a request takes a clock before its keys. The header's is the first."""
    return core.radix_select and not core.distance


def read_clocks(core: "KwtaCore") -> int:
    """From a RAM's address to its word: the RAM, a register, and another for the way back."""
    return 2 + rams_are_far(core) - (is_lean(core) and not core.radix_select)


def queue_clocks(core: "KwtaCore") -> int:
    """Through an empty queue: a write, the RAM and a register. A far one has two of each."""
    return 3 * (1 + rams_are_far(core)) - is_lean(core)


def regroup_clocks(written: int, read: int, lean: bool) -> int:
    """From a place to its values, in a RAM that is written and read so many values at a time."""
    quarterings = (written // read).bit_length() // 2
    return 2 - lean + quarterings + (read >= MANY_LANES)


def ranker_clocks(core: "KwtaCore") -> int:
    return _RANKER + read_clocks(core)


def count_clocks(bits: int) -> int:
    """To count the ones among so many bits: a clock of tables, and one for each two adders."""
    adders = (-(-bits // GROUP) - 1).bit_length()
    return 1 + -(-adders // 2)


def window_beats(core: "KwtaCore") -> int:
    """The beats after a key's own that may hold a neighbour."""
    return -(-core.distance // core.keys_per_beat)


def filter_clocks(core: "KwtaCore") -> int:
    """What the filters add to the loader."""
    window = window_beats(core) + 2 if core.distance else 0
    return core.filters * (1 + core.threshold + window + count_clocks(core.keys_per_beat))


def stage_overhead(core: "KwtaCore") -> int:
    """In the radix select, from a list's last beat entering a stage to its first leaving it."""
    return count_clocks(core.keys_per_beat) + read_clocks(core) + _STAGE


def tanh_clocks(shape: "TableFormat") -> int:
    return INTERPOLATE_CLOCKS if shape.segment_bits else 3


def loop_clocks(core: "KwtaCore") -> int:
    """From a sweep's last row to the next sweep's first. So many lists take turns."""
    return _LOOP + tanh_clocks(core.paper_table) + core.lane_bits + (not core.interleaved)


def sweep_clocks(core: "KwtaCore", length: int) -> int:
    """A step of the network, for a lone list."""
    return core.rows_for(length) - 1 + loop_clocks(core)


def wipe_clocks(core: "KwtaCore") -> int:
    """To clear the network's states after a hardware reset."""
    return core.rows + loop_clocks(core)


def start_clocks(core: "KwtaCore") -> int:
    """At most, from a hardware reset to the first beat, while the lanes check their tables."""
    network = wipe_clocks(core) + (1 << core.paper_table.address_bits) + loop_clocks(core) + 2
    soft = (1 << core.soft_table.table_bits) + _SOFT_SWEEP + core.lane_bits + 1
    return 2 + max(network * core.paper, soft * core.soft)


def mask_clocks(core: "KwtaCore", length: int, steps: int, schedule: str) -> int:
    """For a lone list that is answered by a mask, with no settings.

    It is exact, unless the network of a core that has both is quicker than its radix select.
    """
    beats = -(-length // core.keys_per_beat)
    stages = len(core.digits) * (beats + blank_heads(core) - 1 + stage_overhead(core))
    if schedule == "fast":
        return beats + stages + _list_overhead(core)
    regrouping = regroup_clocks(core.lanes, core.keys_per_beat, is_lean(core))
    queues = (
        3 * (core.network_slots > 1)
        + 4 * core.interleaved
        + 3
        - is_lean(core)
        - _winners_clocks(core)
        - _drop_clocks(core)
    )
    sweeps = (steps + 1) * sweep_clocks(core, length) + beats + regrouping + queues + _NETWORK
    return beats + max(sweeps, stages + beats) + _list_overhead(core)


def weights_clocks(core: "KwtaCore", length: int) -> int:
    """For a lone list that is answered by its soft weights: exactly, with a radix select."""
    copying = -(-length // core.keys_per_beat) * (core.keys_per_beat - 1)
    sweeps = core.soft_steps * (-(-length // core.lanes) + _SOFT_SWEEP + core.lane_bits)
    return _selecting_bound(core, length) + copying + sweeps + length + _SOFT


def records_bound(core: "KwtaCore", length: int, k: int) -> int:
    """At most, for a lone list or stream that is answered by records or by indices."""
    sending = ranker_clocks(core) + (k + 1) * (core.record_bytes // core.out_bytes)
    if core.ranker_only:
        return length + filter_clocks(core) + _RANKER_ONLY + sending
    picking = k + (length - 1) // core.capacity * _block_bound(core)
    return _selecting_bound(core, min(length, core.capacity)) + picking + sending


def datasheet(core: "KwtaCore") -> dict[str, Any]:
    """The manifest's `latency`. Each worst case is for a lone list of up to the capacity."""
    n = core.capacity
    worst = {"records": records_bound(core, n, n)}
    sheet: dict[str, Any] = {
        "start_clocks": start_clocks(core),
        "load_clocks": f"1 + ceil(length / {core.keys_per_beat})",
    }
    if not core.ranker_only:
        worst["mask"] = _selecting_bound(core, n)
        sheet["step_bound"] = core.step_bound()
    if core.radix_select:
        sheet["step_clocks"] = f"ceil(length / {core.keys_per_beat}) + {stage_overhead(core)}"
        sheet["other_clocks"] = _list_overhead(core) - 1
        sheet["most_keys_a_clock"] = round(n / (core.beats + 2), 2)
    if core.ranks:
        sheet["worst_clocks_for_each_further_block"] = n if core.ranker_only else _block_bound(core)
    if core.soft:
        worst["weights"] = weights_clocks(core, n)
    if core.paper:  # the reset follows the stop, and holds up the next list
        for name, step in {"paper": 1, "paper_finest_step": 2.0**-core.finest_shift}.items():
            steps = core.step_bound("paper", step) + core.reset_steps
            worst[name] = mask_clocks(core, n, steps, "paper") + 2
        sheet["paper_step_bound"] = core.step_bound("paper")
        sheet["paper_reset_steps"] = core.reset_steps
    return {**sheet, "worst_clocks": max(worst.values()), "worst_clocks_by_request": worst}


def _list_overhead(core: "KwtaCore") -> int:
    reads = _winners_clocks(core) + queue_clocks(core) + read_clocks(core)  # the reply; the keys
    fixed = _LIST - _LEAN * is_lean(core) + _drop_clocks(core)
    return fixed + reads + count_clocks(core.keys_per_beat) + filter_clocks(core)


def _winners_clocks(core: "KwtaCore") -> int:
    """Through the queue before the picker. The radix select's is deep, and so never lean."""
    return queue_clocks(core) + (is_lean(core) and core.radix_select)


def _drop_clocks(core: "KwtaCore") -> int:
    return DROP_CLOCKS if core.ranks and core.radix_select else 0


def _selecting_bound(core: "KwtaCore", length: int) -> int:
    return mask_clocks(core, length, core.step_bound(), core.schedule(None))


def _block_bound(core: "KwtaCore") -> int:
    """What a further block adds to a stream. With few slots, it may wait for the one before."""
    each, lone = max(core.beats, core.ranks) + 2, _selecting_bound(core, core.capacity) + core.ranks
    if not core.radix_select:
        return lone + core.reset_steps * sweep_clocks(core, core.capacity)
    return max(each, -(-lone // core.slots) + each // 2)
