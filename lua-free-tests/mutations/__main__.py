"""Removes each rule from a scratch copy of the tree, and requires its test to fail.

Usage: make mutations [ONLY="NAME..."]
"""
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from harness.environment import UNLIMITED_RATE
from harness.ports import get_base_port
from stacklib.server import copy_environment_without, run_command, start_all, stop_all
from stacklib.settings import Settings, StackError
from stacklib.stack import Stack

from .edits import apply_edits, copy_source_tree
from .rules import MUTATIONS


def build_tree(tree):
    run_command(["make", "-C", tree, f"-j{os.cpu_count()}", "BUILD=build", "all"])


def run_tests(tree, stack, test_ids):
    """Returns the first line of each failure. Exits if pytest fails for any other reason."""
    report_path = tree / "report.xml"
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-m", "", f"--junitxml={report_path}", *test_ids],
        cwd=tree, capture_output=True, text=True, env={
            **copy_environment_without("PYTHONPATH"), "SECKILL_TEST_STACK":
            str(stack.settings.dir)})
    failures = [failure.get("message").splitlines()[0]
                for failure in ElementTree.parse(report_path).iter("failure")]
    if result.returncode != 0 and not failures:
        sys.exit(f"pytest {' '.join(test_ids)} exited with {result.returncode} and no failed "
                 f"test:\n{result.stdout}{result.stderr}")
    return failures


def rebuild_and_restart(tree, stack):
    build_tree(tree)
    stop_all(stack.programs)
    start_all(stack.programs)
    stack.wait_until_selling()


def count_survivors(tree, stack, mutations):
    if failures := run_tests(tree, stack, sorted({mutation.test_id for mutation in mutations})):
        sys.exit("these tests fail without any mutation:\n" + "\n".join(failures))
    survivor_count = 0
    for mutation in mutations:
        with apply_edits(tree, mutation.edits):
            rebuild_and_restart(tree, stack)
            failures = run_tests(tree, stack, [mutation.test_id])
        survivor_count += not failures
        result = f"caught: {failures[0][:110]}" if failures else f"SURVIVED {mutation.test_id}"
        print(f"{mutation.name:24}{result}", flush=True)
    return survivor_count


def main(names):
    mutations_by_name = {mutation.name: mutation for mutation in MUTATIONS}
    if unknown := set(names) - set(mutations_by_name):
        sys.exit(f"unknown mutation {', '.join(unknown)}; "
                 f"choose among {', '.join(mutations_by_name)}")
    mutations = [mutations_by_name[name] for name in names or mutations_by_name]

    with tempfile.TemporaryDirectory(prefix="seckill-mutations-") as scratch:
        tree, base_port = copy_source_tree(Path(scratch)), get_base_port()
        os.environ.update(SECKILL_BUILD=str(tree / "build"), SECKILL_TEST_PORT=str(base_port))
        build_tree(tree)
        stack = Stack(Settings(Path(scratch, "stack"), base_port=base_port, rate=UNLIMITED_RATE))
        stack.up()
        try:
            survivor_count = count_survivors(tree, stack, mutations)
        finally:
            stack.down()
    print(f"{len(mutations) - survivor_count} of {len(mutations)} mutations were caught")
    return 1 if survivor_count else 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except StackError as error:
        sys.exit(f"mutations: {error}")
