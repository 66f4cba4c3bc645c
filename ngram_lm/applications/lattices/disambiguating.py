"""Chooses between the two sources of candidates for a line's words."""

from collections.abc import Iterable
from typing import Any

from ngram_lm.applications.lattices.back_pointers import nbest_count
from ngram_lm.applications.lattices.maps import Map, Mapper
from ngram_lm.applications.lattices.restoring import Restorer
from ngram_lm.errors import InputError, OptionError, as_list, option
from ngram_lm.scoring.language_model import LanguageModel


def require_one(map_: Map | None, restore: str | Iterable[str] | None) -> None:
    if (map_ is None) == (restore is None):
        raise OptionError(f"give one of {option(map='FILE')} and {option(restore='case,accents')}")


def disambiguator(
    lm: LanguageModel,
    map_: Map | None,
    restore: str | Iterable[str] | None,
    encoding: str = "utf-8",
) -> Mapper | Restorer:
    """Takes a line and a number, and gives up to that many readings, the best first."""
    require_one(map_, restore)
    return Restorer(lm, restore or ()) if map_ is None else Mapper(lm, map_, encoding)


def disambiguate(
    lm: LanguageModel,
    lines: str | Iterable[str],
    map_: Map | None,
    restore: str | Iterable[str] | None,
    nbest: int | None,
) -> Any:
    count = nbest_count(nbest)
    listed = as_list(lines)
    if not all(isinstance(line, str) for line in listed):
        raise InputError(f"disambiguate takes a str or a list of them, not {lines!r:.40}")
    choose = disambiguator(lm, map_, restore)
    found = [choose(line, count) if nbest else choose(line, 1)[0].text for line in listed]
    return found[0] if isinstance(lines, str) else found
