"""The saved-model file: JSON with a format version and a checksum."""

import dataclasses
import hashlib
import json
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from quiesce._support.errors import InputError
from quiesce._support.files import write_atomically
from quiesce.golden.rotor.learning.layout import Layout
from quiesce.golden.rotor.learning.lesson import WEIGHT_LIMIT
from quiesce.golden.rotor.network import Floats
from quiesce.golden.rotor.quantise import quantise_schedule
from quiesce.golden.rotor.schedule import Stage
from quiesce.learning.cores import sized_core
from quiesce.learning.domains import Domain
from quiesce.learning.signals import Columns

FORMAT = "quiesce-machine"
VERSION = 3  # adds a table's domains. A map has none, and is saved as version 2.
MAX_BYTES = 1 << 25  # the largest machine takes a quarter of this
_SCALES = ("low", "high", "centre", "gain")
_STAGE = (float, int, float, float, float, bool)
_DOMAIN: Any = (float, int, float, bool, lambda codes: list(map(float, codes)), float, int, bool)
_LAYOUT_TYPES = {
    **dict.fromkeys(("dim", "inputs", "outputs", "hidden"), int),
    "stiffness": float,
    "angles": tuple,
}
# Version 1 named its schedule. These are the two that it had.
_SCHEDULES = {"fast": [[1e-6, 4]], "paper": [[0.85**step, 1] for step in range(43)]}

Fields = tuple[Layout, Floats, list[Stage], Columns, Columns, Sequence[Domain]]  # a Machine's


def checksum(document: dict[str, Any]) -> str:
    """SHA-256 of everything else, in a form that a change of spacing or key order leaves alone."""
    content = {key: value for key, value in document.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def is_model(content: bytes) -> bool:
    """Whether a file's bytes are those of a saved model, of any version."""
    try:
        return bool(json.loads(content)["format"] == FORMAT)
    except (ValueError, RecursionError, KeyError, TypeError):
        return False


def write(path: Path, fields: Fields) -> None:
    layout, weights, schedule, inputs, outputs, domains = fields

    def columns(given: Columns) -> dict[str, Any]:
        return given._asdict() | {key: getattr(given, key).tolist() for key in _SCALES}

    document = {
        "format": FORMAT,
        "version": VERSION if domains else 2,
        "layout": dataclasses.asdict(layout),
        "schedule": [[kind(x) for kind, x in zip(_STAGE, s, strict=False)] for s in schedule],
        "inputs": columns(inputs),
        "outputs": columns(outputs),
        "weights": weights.tolist(),
        **({"domains": [domain._asdict() for domain in domains]} if domains else {}),
    }
    write_atomically(path, json.dumps({**document, "sha256": checksum(document)}, indent=1) + "\n")


def read(path: Path) -> Fields:
    """What `write` was given."""
    document = _document(path)
    if (version := document.get("version")) not in (1, 2, VERSION):
        raise InputError(
            f"{path}: the model has format version {version!r}, and this quiesce reads "
            f"versions 1 to {VERSION}: use the quiesce that saved it, or train it again"
        )
    try:
        if document["sha256"] != checksum(document):
            raise ValueError("its checksum does not match")
        return _fields(_upgraded(document) if version == 1 else document)
    except KeyError as error:
        raise _damaged(path, f"it has no {error}") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise _damaged(path, str(error)) from None


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path}: the model is damaged ({cause}); restore it, or train it again")


def _document(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        text = file.read(MAX_BYTES)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in text:
            raise _damaged(path, f"it is not valid JSON: {error}") from None
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(
            f"{path}: not a quiesce model, or a damaged one; `learn --save` writes one"
        )
    return document


def _upgraded(document: dict[str, Any]) -> dict[str, Any]:
    """A document of version 1, which took each range to ±1 and clamped the inputs to it."""
    if (recipe := document["recipe"]) not in _SCHEDULES:
        raise ValueError(f"unknown recipe {recipe!r}")

    def coded(section: dict[str, Any]) -> dict[str, Any]:
        count = len(section["low"])
        return {**section, "centre": [0] * count, "gain": [1] * count, "clamped": True}

    sections = {key: coded(document[key]) for key in ("inputs", "outputs")}
    return {**document, **sections, "schedule": _SCHEDULES[recipe]}


def _fields(document: dict[str, Any]) -> Fields:
    given = dict(document["layout"])
    given["angles"] = tuple(map(operator.index, given.get("angles", ())))
    if any(type(value) is not _LAYOUT_TYPES.get(key, bool) for key, value in given.items()):
        raise ValueError("its layout must be whole numbers and flags")
    layout = Layout(**given)
    if not 0 < layout.stiffness <= WEIGHT_LIMIT or (layout.lateral and layout.dim != 2):
        raise ValueError("its layout is not one that can be learnt")
    weights = _numbers(document, "weights", layout.links)
    if np.abs(weights).max() > WEIGHT_LIMIT:
        raise ValueError(f"a weight lies beyond ±{WEIGHT_LIMIT:g}")
    schedule = [Stage(*stage[:6]) for stage in document["schedule"]]
    quantise_schedule(sized_core(layout, stages=len(schedule)), schedule)  # refuses a bad stage
    inputs = _columns(document["inputs"], layout.inputs)
    outputs = _columns(document["outputs"], layout.outputs)
    places = sorted([*(inputs.places or ()), *(outputs.places or ())])
    if places not in ([], list(range(layout.inputs + layout.outputs))):
        raise ValueError("the columns' places do not make a table")
    domains = [
        Domain(*(kind(saved[key]) for kind, key in zip(_DOMAIN, Domain._fields, strict=True)))
        for saved in (document["domains"] if document["version"] == VERSION else ())
    ]
    numbers = [x for domain in domains for x in (*domain[:4], *domain.codes, domain.scale)]
    if len(domains) not in (0, layout.outputs) or not np.isfinite(numbers).all():
        raise ValueError("its columns' domains do not fit")
    return layout, weights, schedule, inputs, outputs, domains


def _columns(section: dict[str, Any], count: int) -> Columns:
    low, high, centre, gain = (_numbers(section, key, count) for key in _SCALES)
    if np.any(low > high) or np.any(gain <= 0):
        raise ValueError("a range is upside down")
    for key, kind in (("names", str), ("places", int)):
        if section[key] is not None and list(map(type, section[key])) != [kind] * count:
            raise ValueError(f"{key} must be a list of {count}")
    return Columns(
        low, high, centre, gain, bool(section["clamped"]), section["names"], section["places"]
    )


def _numbers(section: dict[str, Any], key: str, count: int) -> Floats:
    values = np.array(section[key], dtype=np.float64)
    if values.shape != (count,) or not np.isfinite(values).all():
        raise ValueError(f"{key} must be {count} finite numbers")
    return values
