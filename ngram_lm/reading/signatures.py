"""How the files of this toolkit and of others begin."""

import re

NGLM_MAGIC = b"\x89NGLM\n\x1a\0"

_FORMATS = {
    re.escape(NGLM_MAGIC): "an .nglm file",
    rb"mmap lm http://kheafield\.com/code": "a KenLM binary file",
    rb"\s*[iq]ARPA\b": "an IRSTLM iARPA or qARPA file",
    rb"Q?blmtI?\s+\d": "an IRSTLM binary (blmt) file",
    rb"SRILM_BINARY_NGRAM": "an SRILM binary file",
    rb"Trie Language Model": "a CMU Sphinx binary file",
}


def binary_format(start: bytes) -> str | None:
    """What a file is, if it is a model in a format other than plain ARPA."""
    return next((name for pattern, name in _FORMATS.items() if re.match(pattern, start)), None)
