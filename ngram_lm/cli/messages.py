"""What the commands say on standard error."""

import re
import sys
from contextlib import suppress

from ngram_lm import errors

_CONTROLS = re.compile(r"[\0-\x1f\x7f-\x9f]")


def tell(message: str) -> None:
    # Under an ASCII locale, the UTF-8 of a file's name arrives as escapes.
    message = message.encode(errors="surrogateescape").decode(errors="backslashreplace")
    safe = _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", message)
    with suppress(OSError):
        print(f"ngram-lm: {safe}", file=sys.stderr, flush=True)


def show_notices() -> None:
    """Pass on what the library has to say, such as that it is compiling."""
    errors.show_notice = tell
