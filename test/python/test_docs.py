"""Links in the manual, and the pages that source files name, lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SOURCE_FOLDERS = ["bench", "dialects", "examples", "include", "lib", "python", "runtime", "test"]
SOURCE_SUFFIXES = {".c", ".cpp", ".cu", ".cuh", ".h", ".mlir", ".py", ".td", ".test"}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """Each heading's anchor, as GitHub spells it."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^):\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def test_a_missing_page_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# A `b_c`, d\n[1](#a-b_c-d) [2](a.md#e) [3](b.md) [4](https://example.org)")
    assert list(broken_links(page)) == ["a.md#e", "b.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert list(broken_links(page)) == []


def test_pages_that_sources_name_exist():
    named = {
        (name, source)
        for folder in SOURCE_FOLDERS
        for source in (ROOT / folder).rglob("*")
        if source.suffix in SOURCE_SUFFIXES
        for name in re.findall(r"docs/[\w/-]+\.md", source.read_text(errors="replace"))
    }
    assert named
    assert [(name, source) for name, source in named if not (ROOT / name).exists()] == []
