"""Fills the templates in this folder, so that whatever users wrote is shown as text."""

import re
import shlex

from jinja2 import Environment, PackageLoader, StrictUndefined

from ngram_lm.evaluation.reports.alignment import TO_THE_LEFT

# Controls, marks that reorder the text around them, and a file name's undecodable bytes.
_UNSHOWABLE = re.compile(r"[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def _spell_out(value: object) -> object:
    """Markup, a subclass of `str`, is our own and passes unchanged."""
    if type(value) is not str:
        return value
    return _UNSHOWABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", value)


_TEMPLATES = Environment(
    loader=PackageLoader("ngram_lm.evaluation", "reports"),
    autoescape=True,
    finalize=_spell_out,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["number"] = lambda value, decimals=0: f"{value:,.{decimals}f}".replace(
    "inf", "∞"
)
_TEMPLATES.filters["arguments"] = lambda command: map(shlex.quote, shlex.split(command))
_TEMPLATES.globals["to_the_left"] = TO_THE_LEFT


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
