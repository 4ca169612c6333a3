"""Which columns of a user's file are inputs, and which are targets."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from quiesce._support.errors import InputError
from quiesce.golden.rotor.network import Floats
from quiesce.learning.machine import Machine
from quiesce.learning.signals import Columns
from quiesce.reading import DataTable, fold
from quiesce.reading.header import find_column


class Roles(NamedTuple):
    """The places of the input and the target columns in a table, and the table's header."""

    inputs: list[int]
    targets: list[int]
    header: list[str] | None

    @classmethod
    def for_training(cls, file: str, table: DataTable, wanted: Sequence[str]) -> "Roles":
        """The targets are the `wanted` columns, by name or number, or else the last one."""
        width = table.values.shape[1]
        targets = list(
            dict.fromkeys(find_column(file, table.header, width, name) for name in wanted)
        ) or [width - 1]
        inputs = [place for place in range(width) if place not in targets]
        if not inputs:
            raise InputError(f"{file}: no column is left as an input; give inputs, then a target")
        return cls(inputs, targets, table.header)

    @classmethod
    def for_recall(cls, file: str, table: DataTable, known: "Roles") -> "Roles":
        """The columns of another table that match `known`. It may lack the targets.

        Names decide if both tables have them, whatever their order or case. Otherwise the table
        must hold just the inputs, or be laid out like the known one.
        """
        width, header = table.values.shape[1], table.header
        if header and known.names:
            inputs, targets = ([known.names[n] for n in places] for places in known[:2])
            targets = targets if set(map(fold, targets)) <= set(map(fold, header)) else []
            find = partial(find_column, file, header, 0)
            return cls(list(map(find, inputs)), list(map(find, targets)), header)
        if width == len(known.inputs):
            return cls(list(range(width)), [], header)
        if width == len(known.inputs) + len(known.targets):
            return known
        raise InputError(
            f"{file}: the table has {width} column(s), but the model takes {len(known.inputs)} "
            f"input(s), with or without its {len(known.targets)} target(s); give one case a row"
        )

    @classmethod
    def of(cls, machine: Machine) -> "Roles":
        """The table that a machine learnt from. Arrays count as inputs and then targets."""
        if not machine.layout.inputs:
            raise InputError("this model fills tables, and has no inputs: use its `fill` in Python")
        inputs, outputs, count = machine.inputs, machine.outputs, machine.layout.inputs
        places = inputs.places or list(range(count))
        targets = outputs.places or list(range(count, count + machine.layout.outputs))
        if not (inputs.names and outputs.names):
            return cls(places, targets, None)
        pairs = zip(places + targets, inputs.names + outputs.names, strict=True)
        return cls(places, targets, [name for _, name in sorted(pairs)])

    @property
    def names(self) -> list[str] | None:
        """The header, if it tells the columns apart."""
        return self.header if self.header and len(set(self.header)) == len(self.header) else None

    def split(self, table: DataTable) -> tuple[Floats, Floats]:
        """The inputs and the targets."""
        values = table.values.astype(float)
        return values[:, self.inputs], values[:, self.targets]

    def label(self, machine: Machine) -> Machine:
        """The machine, with a record of the columns that it learnt from."""

        def labelled(columns: Columns, places: list[int]) -> Columns:
            names = [self.names[place] for place in places] if self.names else None
            return columns._replace(names=names, places=places)

        inputs = labelled(machine.inputs, self.inputs)
        outputs = labelled(machine.outputs, self.targets)
        return dataclasses.replace(machine, inputs=inputs, outputs=outputs)
