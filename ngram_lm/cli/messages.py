"""What the commands say on standard error."""

import logging
import re
import sys
from contextlib import suppress

_CONTROLS = re.compile(r"[\0-\x1f\x7f-\x9f]")


def tell(message: str) -> None:
    # Under an ASCII locale, the UTF-8 of a file's name arrives as escapes.
    message = message.encode(errors="surrogateescape").decode(errors="backslashreplace")
    safe = _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", message)
    with suppress(OSError):
        print(f"ngram-lm: {safe}", file=sys.stderr, flush=True)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def show_notices() -> None:
    """Pass on what the library logs, such as that it is compiling."""
    logger = logging.getLogger("ngram_lm")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Notices())
