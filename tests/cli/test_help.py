"""The list of commands that `ngram-lm --help` prints."""

import re
import subprocess
import sys

import click
from click.testing import CliRunner
from conftest import ROOT

from ngram_lm.cli.commands import main


def listed():
    """The names of the commands under each heading."""
    text = CliRunner().invoke(main, ["--help"]).output
    sections = re.findall(r"^(\w.*):\n((?:  .*\n)+)", text, re.MULTILINE)
    groups = {title: re.findall(r"^  (\S+)", rows, re.MULTILINE) for title, rows in sections}
    del groups["Options"]
    return groups


def test_commands_are_grouped_by_purpose():
    groups = listed()
    assert groups["Build a model"][0] == "train"
    assert groups["Search a corpus"] == ["index", "search", "overlap"]


def test_each_command_is_listed_once_and_exists():
    names = [name for group in listed().values() for name in group]
    context = click.Context(main)
    assert names == main.list_commands(context)
    assert [main.get_command(context, name).name for name in names] == names


def test_the_manual_has_the_commands_in_the_same_order():
    page = (ROOT / "docs/commands.md").read_text("utf-8")
    cells = re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)
    assert re.findall(r"`([a-z-]+)", " ".join(cells)) == main.list_commands(click.Context(main))


def test_the_list_imports_no_command():
    code = (
        "import sys; from ngram_lm.cli.commands import main;"
        "main(['--help'], standalone_mode=False);"
        "print([name for name in sys.modules if name.startswith('ngram_lm.cli.')])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "['ngram_lm.cli.commands']"
