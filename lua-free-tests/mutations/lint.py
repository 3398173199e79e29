"""Checks, without building, that every mutation and injected bug still applies to the source."""
import sys

from chaos.bugs import BUGS
from stacklib.settings import ROOT

from .edits import PatternError, compute_edited_files
from .rules import MUTATIONS


def find_pattern_errors(label, edits):
    try:
        compute_edited_files(ROOT, edits)
    except PatternError as error:
        yield f"{label}: {error}"


def is_test_defined(test_id):
    path, _, name = test_id.partition("::")
    function = name.partition("[")[0]
    return (ROOT / path).is_file() and f"\ndef {function}(" in (ROOT / path).read_text()


def find_errors():
    for mutation in MUTATIONS:
        label = f"lua-free-tests/mutations/rules.py: {mutation.name}"
        yield from find_pattern_errors(label, mutation.edits)
        if not is_test_defined(mutation.test_id):
            yield f"{label}: the test {mutation.test_id} does not exist"
    for name, bug in BUGS.items():
        yield from find_pattern_errors(f"lua-free-tests/chaos/bugs.py: {name}", bug.edits)


if __name__ == "__main__":
    sys.exit("\n".join(find_errors()) or 0)
