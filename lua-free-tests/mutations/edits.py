"""Source edits, shared by the mutations and the chaos suite's injected bugs."""
import contextlib
import shutil
from pathlib import Path
from typing import NamedTuple

from stacklib.settings import ROOT


class Edit(NamedTuple):
    path: str  # Relative to the project's root.
    pattern: str  # Literal text, which must occur exactly once in the file.
    replacement: str


class PatternError(Exception):
    """An edit no longer matches the source."""


def compute_edited_files(tree, edits):
    """Returns {path: new text}, applying `edits` in order. Writes nothing."""
    texts = {}
    for edit in edits:
        path = Path(tree, edit.path)
        if not path.is_file():
            raise PatternError(f"{edit.path} does not exist")
        text = texts[path] if path in texts else path.read_text()
        if (count := text.count(edit.pattern)) != 1:
            raise PatternError(f"{edit.path} has {count} matches of {edit.pattern!r}, expected 1")
        texts[path] = text.replace(edit.pattern, edit.replacement)
    return texts


@contextlib.contextmanager
def apply_edits(tree, edits):
    """Edits the files under `tree` for the duration of the block."""
    texts = compute_edited_files(tree, edits)
    originals = {path: path.read_text() for path in texts}
    try:
        for path, text in texts.items():
            path.write_text(text)
        yield
    finally:
        for path, text in originals.items():
            path.write_text(text)


def copy_source_tree(directory):
    """Copies the project to `directory`/tree, without build outputs. Returns that path."""
    return shutil.copytree(ROOT, directory / "tree", symlinks=True,
                           ignore=shutil.ignore_patterns(".git", "build"))
