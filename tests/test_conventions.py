"""Rules that hold for all of the package's source."""

import ast
import re
from collections import Counter
from pathlib import Path

import ngram_lm
from ngram_lm.cli.commands import main

PACKAGE = Path(ngram_lm.__file__).parent
SOURCES = sorted(PACKAGE.rglob("*.py"))
FLAG = re.compile(r"`[^`]*`|(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)(?![\w-])")


def nodes(path, sign):
    """None of a file that lacks this text."""
    source = path.read_text(encoding="utf-8")
    return list(ast.walk(ast.parse(source))) if re.search(sign, source) else []


def raw_flags(path):
    """The strings with a flag outside backticks, but for docstrings and the commands' own."""
    every = [] if path.parent.name == "cli" else nodes(path, "--[a-z]")
    skipped = {x.value for x in every if isinstance(x, ast.Expr)}
    skipped |= {part for x in every if isinstance(x, ast.JoinedStr) for part in x.values}
    for node in (x for x in every if x not in skipped):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        texts = [x.value for x in parts if isinstance(x, ast.Constant) and isinstance(x.value, str)]
        if any(flag["name"] for flag in FLAG.finditer("{}".join(texts))):
            yield node


def test_a_message_names_an_option_through_its_placeholder():
    """Write `f"use {option(tokenizer='words')}"`, so that Python's users get a keyword."""
    assert [f"{path}:{node.lineno}" for path in SOURCES for node in raw_flags(path)] == []


def test_a_placeholder_names_an_option_that_exists():
    commands = [main.get_command(None, name) for name in main.list_commands(None)]
    flags = {flag for command in commands for each in command.params for flag in each.opts}
    calls = [x for path in SOURCES for x in nodes(path, "option[(]") if isinstance(x, ast.Call)]
    calls = [call for call in calls if getattr(call.func, "id", None) == "option"]
    names = {x.arg for call in calls for x in call.keywords if x.arg}
    names |= {x.value for call in calls for x in call.args if isinstance(x, ast.Constant)}
    assert len(names) > 30
    assert {f"--{name.replace('_', '-')}" for name in names} - flags == set()


def test_no_class_name_is_used_twice():
    """The stand-in for `kenlm` must call its class `Model`, as that package does."""
    source = "".join(path.read_text(encoding="utf-8") for path in SOURCES)
    uses = Counter(re.findall(r"(?m)^ *class _*(\w+)[(:]", source))
    assert {name: count for name, count in uses.items() if count > 1} == {"Model": 2}
