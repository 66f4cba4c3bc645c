"""Runs the examples. In a `console` block, `...` stands for any text."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import FEW_COUNTS, ROOT, expects

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(console|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def run(command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, shell=True, capture_output=True, env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


@expects(FEW_COUNTS)
@pytest.mark.skipif(os.name == "nt", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda x: x.name
)
def test_examples(page):
    shutil.copytree(ROOT / "corpora", "corpora")
    flags, names = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE, {}
    for kind, block in BLOCK.findall(page.read_text("utf-8")):
        if "from transformers" in block:
            pytest.importorskip("transformers", reason="the rest of the page needs transformers")
        if kind == "pycon":
            example = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert (
                not doctest.DocTestRunner(optionflags=flags).run(example, clear_globs=False).failed
            )
            names = example.globs
        for command, expected in COMMAND.findall(block):
            found = run(command)
            assert doctest.OutputChecker().check_output(expected, found, flags), found


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.name)
def test_links_to_sections_find_their_heading(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text("utf-8"))
    targets = [(page.parent / (path or page.name), anchor) for path, anchor in links]
    assert [(path.name, anchor) for path, anchor in targets if anchor not in anchors(path)] == []
