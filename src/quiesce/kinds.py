"""The kinds of core, and cores by name: the presets, and TOML files of parameters.

A kind signs in with one `Kind` record. Its functions import on use, since Amaranth and Numba are
slow to load and most calls need only one of them.
"""

import dataclasses
import difflib
import pkgutil
import re
import tomllib
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, overload

from quiesce._support.cache import cached_folder, digest, source_digest
from quiesce._support.errors import InputError
from quiesce.golden.core import Core, Vector
from quiesce.golden.kwta import params as kwta
from quiesce.golden.rotor import params as rotor
from quiesce.golden.rotor import presets as rotor_presets

if TYPE_CHECKING:
    from quiesce.hdl.lib.stream import PacketCore
    from quiesce.sim.checks.verdict import Findings
    from quiesce.sim.engines.simulators import Bench

C = TypeVar("C", bound=Core)
CoreSpec = Core | str | Path


@dataclasses.dataclass(frozen=True)
class Kind(Generic[C]):
    """All that the engines, the exporter and the boards know of a kind of core.

    Attributes:
        parameters: Its parameter class.
        presets: Its named cores.
        vectors: A core's self-test for a seed: requests, and the bit-true model's replies.
        component: A core's hardware.
        check: Compares that hardware, on a bench and for a seed, with both models.
    """

    parameters: type[C]
    presets: Mapping[str, Core]
    vectors: Callable[[C, int], list[Vector]]
    component: Callable[[C], "PacketCore"]
    check: Callable[[C, "Bench", int], "Findings"]


def _on_use(name: str) -> Callable[..., Any]:
    """The function or class `module:name` of quiesce, imported when it is first called."""
    return lambda *args: pkgutil.resolve_name(f"quiesce.{name}")(*args)


KINDS: dict[str, Kind[Any]] = {
    "kwta": Kind(
        kwta.KwtaCore,
        kwta.PRESETS,
        _on_use("golden.kwta.vectors:vectors"),
        _on_use("hdl.kwta.core:Kwta"),
        _on_use("sim.checks.kwta:check"),
    ),
    "rotor": Kind(
        rotor.RotorCore,
        rotor_presets.PRESETS,
        _on_use("golden.rotor.vectors:vectors"),
        _on_use("hdl.rotor.core:Rotor"),
        _on_use("sim.checks.rotor:check"),
    ),
}
PRESETS = {name: core for kind in KINDS.values() for name, core in kind.presets.items()}

_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "quoted text"}


@overload
def load_core(spec: CoreSpec) -> Core: ...
@overload
def load_core(spec: CoreSpec, cls: type[C]) -> C: ...
def load_core(spec: CoreSpec, cls: type[Core] = Core) -> Core:
    """The core that a preset's name or a TOML file describes; it must be a `cls`.

    The file says `kind = "kwta"`, `kind = "rotor"` or `preset = NAME`, and then the fields that
    differ from that starting point.
    """
    if isinstance(spec, Core):
        core = spec
    elif isinstance(spec, str) and spec in PRESETS:
        core = PRESETS[spec]
    elif isinstance(spec, str | Path) and Path(spec).is_file():
        core = _read_toml(Path(spec))
    else:
        raise InputError(
            f"core {str(spec)!r} is neither a TOML file nor a preset ({', '.join(PRESETS)})"
        )
    if not isinstance(core, cls):
        raise InputError(f"this needs a {cls.kind} core, not a {core.kind} core")
    return core


def component(core: CoreSpec) -> "PacketCore":
    """The Amaranth component that these parameters describe."""
    core = load_core(core)
    return KINDS[core.kind].component(core)


def netlist_digest(core: CoreSpec) -> str:
    """What tells a core's hardware from any other version of it. Renaming does not change it."""
    core = load_core(core)

    def fill(folder: Path) -> None:
        from quiesce.hdl.export import verilog

        (folder / "digest").write_text(verilog.netlist_digest(component(core)))

    key = digest(core.identity(), source_digest("golden", "hdl"), metadata.version("amaranth"))
    return (cached_folder("digests", key, fill) / "digest").read_text()


def vectors(core: Core, seed: int = 0) -> list[Vector]:
    """A short self-test, from reset: requests, and the bit-true model's replies."""
    return KINDS[core.kind].vectors(core, seed)


def _read_toml(path: Path) -> Core:
    try:
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}; write one `key = value` a line, in UTF-8") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: a value is nested too deeply, or has too many digits") from None

    def fault(key: str, message: str) -> InputError:
        found = re.search(rf"^[ \t\[\"']*{re.escape(key)}\b", text, re.MULTILINE)
        line = f":{text.count(chr(10), 0, found.start()) + 1}" if found and key else ""
        return InputError(f"{path}{line}: {message}")

    kind, preset = table.pop("kind", None), table.pop("preset", None)
    if preset is not None and preset not in list(PRESETS):
        raise fault("preset", f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    if preset is None and kind not in list(KINDS):
        raise fault("kind", 'say kind = "kwta", kind = "rotor" or preset = "NAME"')
    start = PRESETS[preset] if preset else KINDS[kind].parameters()
    if kind not in (None, start.kind):
        raise fault("kind", f"preset {preset!r} is a {start.kind} core; remove this line")

    fields: dict[str, Any] = dataclasses.asdict(start)
    for key, value in table.items():
        if key not in fields:
            near = difflib.get_close_matches(key, fields, n=1)
            fix = f"did you mean {near[0]!r}?" if near else f"the keys are {', '.join(fields)}"
            raise fault(key, f"unknown key {key!r}; {fix}")
        wanted = type(fields[key])
        if type(value) is not wanted and (wanted, type(value)) != (float, int):
            raise fault(key, f"{key} must be {_TYPE_NAMES[wanted]}, not {value!r}")
        table[key] = wanted(value)
    try:
        return start.varied(**table)
    except InputError as error:
        named = (word for word in re.findall(r"\w+", str(error)) if word in table)
        raise fault(next(named, ""), str(error)) from None
