"""Runs sales under load and a seeded schedule of faults. docs/chaos.md explains the tables."""
import argparse
import contextlib
import functools
import re
import secrets
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from harness.ports import get_base_port
from stacklib.redis import NODE_COUNTS
from stacklib.settings import StackError

from .report import format_report
from .run import run_schedule
from .schedule import DEFAULT_OVERLAP, list_fault_kinds, make_schedule


def parse_arguments():
    parser = argparse.ArgumentParser(prog="chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(1_000_000))
    parser.add_argument("--faults", type=int,
                        help="the number of faults (default: one of each kind)")
    parser.add_argument("--kinds", type=lambda text: text.split(","), help="only these: A,B,...")
    parser.add_argument("--overlap", type=float, default=DEFAULT_OVERLAP,
                        help="from 0 to 1: the probability that a fault overlaps others")
    parser.add_argument("--topology", choices=NODE_COUNTS, default="single")
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=1)
    parser.add_argument("--connections", type=int, default=0,
                        help="the number of extra buyers who order at once during each fault")
    parser.add_argument("--results", type=Path, help="a directory to save the result in")
    options = parser.parse_args()
    options.kind_pool = list_fault_kinds(options.topology, options.brokers)
    if options.kinds:
        kinds_by_name = {kind.name: kind for kind in options.kind_pool}
        if not set(options.kinds) <= set(kinds_by_name):
            parser.error(f"--kinds: this deployment has {', '.join(sorted(kinds_by_name))}")
        options.kind_pool = [kinds_by_name[name] for name in options.kinds]
    if options.faults is not None and options.faults < 1:
        parser.error(f"--faults must be at least 1, not {options.faults}")
    if options.connections < 0:
        parser.error(f"--connections must be at least 0, not {options.connections}")
    if not 0 <= options.overlap <= 1:
        parser.error(f"--overlap must be from 0 to 1, not {options.overlap}")
    return options


def main():
    options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log = functools.partial(print, flush=True)
    count = options.faults or len(options.kind_pool)
    directory = Path(tempfile.mkdtemp(prefix="seckill-chaos-"))
    log(f"Seed {options.seed}, {count} faults. The logs are in {directory}, and kept on failure.")
    steps = make_schedule(options.seed, count, options.kind_pool, options.overlap)
    result = run_schedule(directory, options.seed, steps, log, options.connections,
                          topology=options.topology, brokers=options.brokers,
                          base_port=get_base_port())
    log(f"\n{format_report([result])}")
    if options.results:
        options.results.mkdir(parents=True, exist_ok=True)
        name = re.sub(r"\W+", "-", f"{result.deployment} seed {result.seed}").lower()
        result.save(options.results / f"{name}.json")
    if not result.problems:
        shutil.rmtree(directory)
    return 1 if result.problems else 0


with contextlib.suppress(KeyboardInterrupt):
    try:
        sys.exit(main())
    except StackError as error:
        sys.exit(f"chaos: {error}")
sys.exit(130)
