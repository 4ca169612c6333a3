"""quiesce verify"""

import argparse
import logging
from pathlib import Path

from quiesce import engines, verification
from quiesce._support.errors import InputError
from quiesce._support.files import check_destination
from quiesce.kinds import load_core
from quiesce.reporting.page import text_table
from quiesce.sim.engines.simulators import simulator_version

log = logging.getLogger(__name__)


def run(args: argparse.Namespace) -> int:
    engine = engines.from_argument(args.engine)
    if not engines.is_hardware(engine):
        raise InputError(f"verify compares hardware with the models, and {engine} is a model")
    if engines.is_attached(engine) and args.core is None:
        example = f"verify kwta --engine {args.engine}"
        raise InputError(f"name the core that the board holds, as in `{example}`")
    if args.waves and args.engine != "cocotb":
        raise InputError("--waves needs the cocotb engine")
    cores = {name: load_core(name) for name in ([args.core] if args.core else ["kwta", "rotor"])}
    if args.engine == "cocotb":
        method = (
            f"Simulated: the exported Verilog under cocotb and {args.sim.title()} "
            f"{simulator_version(args.sim)}, with stalls and a reset in mid-run; seed {args.seed}."
        )
    else:
        name = Path(args.engine).name
        method = f"The self-test's packets on the {name} engine; seed {args.seed}."
    verification.REPORT.check_folder(args.out, args.force)
    if args.waves:  # waveforms are ours only where they lie beside our report
        earlier = verification.REPORT.read(args.out)
        for path in (*args.out.glob("*-[0-9]*.fst"), *args.out.glob("*-[0-9]*.vcd")):
            check_destination(path, lambda _: earlier, args.force)

    outcomes = []
    for spec, core in cores.items():
        name = Path(spec).stem
        log.info("verifying %s", name)
        if args.engine == "cocotb":
            waves = args.out / name if args.waves else None
            verdict = verification.compare(core, args.sim, args.seed, waves)
        else:
            verdict = verification.self_test(core, engine, args.seed)
        outcomes.append(verification.CoreVerdict(name, core, verdict))

    rows = [[outcome.name, *row] for outcome in outcomes for row in outcome.rows()]
    print(text_table(["core", *verification.COLUMNS], rows))
    print(f"report: {verification.write_report(outcomes, method, args.out, args.force)}")
    return 0 if all(outcome.verdict.passed for outcome in outcomes) else 1
