"""Injects one bug at a time into a copy of the tree, and fails unless the checker counts it."""
import argparse
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from harness.ports import get_base_port
from mutations.edits import apply_edits, copy_source_tree
from stacklib.server import copy_environment_without, run_command
from stacklib.settings import get_default_build_directory

from .bugs import BUGS
from .faults import FAULT_KINDS
from .report import format_totals_table, make_totals_row
from .run import run_schedule
from .schedule import make_schedule

SEED = 1


def build_with_bug(tree, bug):
    """Builds the faulty worker in tree/build, beside the unmodified module."""
    with apply_edits(tree, bug.edits):
        run_command(["make", "-C", tree, "-j2", "CFLAGS=-O0", "SANITIZE=", "worker"],
                    env=copy_environment_without("MAKE", "SECKILL_", "BUILD"))
    shutil.copy(Path(get_default_build_directory()) / "ngx_http_seckill_module.so", tree / "build")


def main():
    parser = argparse.ArgumentParser(prog="chaos.injected", description=__doc__)
    parser.add_argument("--bugs", type=lambda text: text.split(","), default=list(BUGS))
    names = parser.parse_args().bugs
    if unknown := set(names) - set(BUGS):
        parser.error(f"--bugs: unknown {', '.join(unknown)}; choose among {', '.join(BUGS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rows, missed = [], []
    with tempfile.TemporaryDirectory(prefix="seckill-injected-") as scratch:
        tree = copy_source_tree(Path(scratch))
        for name in names:
            bug = BUGS[name]
            print(f"\n{name}, which should count as {bug.violation_kind}", flush=True)
            build_with_bug(tree, bug)
            steps = make_schedule(SEED, len(bug.faults), [FAULT_KINDS[kind] for kind in bug.faults])
            result = run_schedule(Path(scratch) / name, SEED, steps, build=str(tree / "build"),
                                  base_port=get_base_port())
            print(*result.problems, sep="\n", flush=True)
            rows.append(make_totals_row(name, [result]))
            if not result.counts[bug.violation_kind]:
                missed.append(name)
    print(f"\nSeed {SEED}\n\n{format_totals_table(rows, 'injected bug')}")
    if missed:
        sys.exit(f"The checker missed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
