"""Every link, anchor, source path and make target that the documentation mentions exists."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.quick

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "lua-free-tests/README.md"])
# The changelog may name files and targets that no longer exist.
MANUAL_PAGES = [page for page in PAGES if page.name != "CHANGELOG.md"]
SOURCE_DIRECTORIES = (
    "bench", "clients", "conf", "core", "debian", "demo", "docs", "lua-free-tests", "mk", "module",
    "scripts", "sql", "web", "worker")
SOURCE_PATH = re.compile(rf"(?<![\w./-])(?:{'|'.join(SOURCE_DIRECTORIES)})/[\w./*-]*")
CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def extract_code(text):
    """Returns the fenced code blocks and the inline code spans of Markdown `text`."""
    return CODE_BLOCK.findall(text) + re.findall(r"`([^`]+)`", CODE_BLOCK.sub("", text))


def extract_anchors(page):
    """Returns the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.+)", CODE_BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def find_broken_links(page):
    broken_links = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", CODE_BLOCK.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in extract_anchors(target)):
            broken_links.append(link)
    return broken_links


def find_missing_paths(page):
    """Paths may contain `*`. One with an upper-case placeholder, such as NAME.c, is skipped."""
    paths = SOURCE_PATH.findall("\n".join(extract_code(page.read_text())))
    return [path for path in paths
            if not re.search(r"[A-Z]{3}", path.replace("README", "")) and not any(ROOT.glob(path))]


def find_missing_make_targets(page):
    makefiles = "\n".join(path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("mk/*.mk")])
    rules = re.findall(r"(?:^|\): )([a-z][a-z% -]*):(?!=)", makefiles, re.MULTILINE)
    patterns = " ".join(rules).split()
    code = "\n".join(extract_code(page.read_text()))
    targets = re.findall(r"^(?:sudo )?make ([a-z][a-z-]*)(?![\w/])", code, re.MULTILINE)
    return [target for target in targets
            if not any(re.fullmatch(pattern.replace("%", ".+"), target) for pattern in patterns)]


@pytest.mark.parametrize("find_errors, pages", [
    (find_broken_links, PAGES), (find_missing_paths, MANUAL_PAGES),
    (find_missing_make_targets, MANUAL_PAGES)])
def test_every_reference_resolves(find_errors, pages):
    errors = {str(page.relative_to(ROOT)): find_errors(page) for page in pages}
    assert {page: references for page, references in errors.items() if references} == {}


def test_invalid_references_are_detected(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "## The `first` heading\n"
        "[a](#the-first-heading) [b](#second) [c](page.md) [d](absent.md) [e](https://a.example)\n"
        "`core/model/*.c`, `core/absent.c`, `make test` and `make absent`\n"
        "```sh\n# second\nscripts/absent --help\n```\n")
    assert find_broken_links(page) == ["#second", "absent.md"]
    assert find_missing_paths(page) == ["scripts/absent", "core/absent.c"]
    assert find_missing_make_targets(page) == ["absent"]
