"""Stand-ins for other packages."""

from ngram_lm.runtime import forking

forking.wait_before_logging()
