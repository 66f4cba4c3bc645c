"""From counts to probabilities. A method is one module, and one line here."""

from importlib import import_module
from typing import TYPE_CHECKING

from ngram_lm.errors import OptionError, option

if TYPE_CHECKING:
    from ngram_lm.training.smoothing.smoother import Smoother

DEFAULT = "modified-kneser-ney"

# Classes are named, not imported, so that `--help` can list the methods without loading numpy.
METHODS = {
    "mle": "mle.MaximumLikelihood",
    "laplace": "lidstone.Laplace",
    "lidstone": "lidstone.Lidstone",
    "good-turing": "good_turing.GoodTuring",
    "katz": "katz.Katz",
    "jelinek-mercer": "jelinek_mercer.JelinekMercer",
    "witten-bell": "witten_bell.WittenBell",
    "absolute-discounting": "kneser_ney.AbsoluteDiscounting",
    "kneser-ney": "kneser_ney.KneserNey",
    "modified-kneser-ney": "kneser_ney.ModifiedKneserNey",
    "stupid-backoff": "stupid_backoff.StupidBackoff",
    "learned": "learned.Learned",
}
_OTHER_NAMES = {
    "add-one": "laplace",
    "add-1": "laplace",
    "add-k": "lidstone",
    "interpolation": "jelinek-mercer",
}


def smoother_for(method: str) -> "Smoother":
    """A new smoother for a name such as `katz` or `lidstone:0.01`."""
    name, has_parameter, parameter = str(method).strip().partition(":")
    name = _OTHER_NAMES.get(name, name)
    if name not in METHODS:
        raise OptionError(f"{option('smoothing')} is one of {', '.join(METHODS)}; not {name!r}")
    module, _, class_name = METHODS[name].rpartition(".")
    smoother = getattr(import_module(f"{__name__}.{module}"), class_name)
    return smoother(name, parameter if has_parameter else None)
