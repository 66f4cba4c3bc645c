"""How the files of this toolkit and of others begin."""

import re
from collections.abc import Callable

NGLM_MAGIC = b"\x89NGLM\n\x1a\0"
KENLM_MAGIC = b"mmap lm http://kheafield.com/code"
PARQUET_MAGIC = b"PAR1"

_FORMATS = {
    re.escape(NGLM_MAGIC): "an .nglm file",
    re.escape(KENLM_MAGIC): "a KenLM binary file",
    rb"\s*[iq]ARPA[ \t\d]*[\r\n]": "an IRSTLM iARPA or qARPA file",
    rb"Q?blmtI?\s+\d": "an IRSTLM binary (blmt) file",
    rb"SRILM_BINARY_NGRAM": "an SRILM binary file",
    rb"Trie Language Model[\0-\x08]": "a CMU Sphinx binary file",
    rb"[\0\x11]{4}Darpa Trigram LM": "a CMU Sphinx .DMP file",
    rb"\s*\\interpolated\s": "a VariKN interpolated model",
}
_TO_TEXT = "save it as plain text first"
_TO_CSV = "save the sheet as CSV, and choose its text column with --field NAME"
_NOT_TEXT = {
    re.escape(PARQUET_MAGIC) + rb"[\0-\x1f](?<![\t-\r])": (
        "a Parquet file; choose its text column with --field NAME. It cannot come through a pipe,"
        " or be compressed as a whole"
    ),
    rb"ARROW1\0\0|\xff{4}.{2}\0\0\x10\0\0\0": "an Arrow file; save it as Parquet first",
    rb"PK\x03\x04.{26}.*?xl/(?:work|_rels)": f"an Excel workbook (xlsx); {_TO_CSV}",
    rb"PK\x03\x04.{26}.*?opendocument\.spreadsheet": f"a spreadsheet (ods); {_TO_CSV}",
    rb"PK\x03\x04.{26}.*?word/(?:document|_rels)": f"a Word document (docx); {_TO_TEXT}",
    rb"PK\x03\x04": "a zip archive, or an xlsx or docx file; unpack it, or save it as CSV or text",
    rb"\xd0\xcf\x11\xe0": "an Excel or Word file (xls or doc); save it as CSV or plain text first",
    rb"%PDF-\d": f"a PDF file; {_TO_TEXT}",
    rb".{257}ustar(?:\x0000|  \0)": "a tar archive; unpack it, and give the folder",
}


def _matcher(formats: dict[bytes, str]) -> Callable[[bytes], str | None]:
    """One pattern for all the formats, since every one of many small files is checked."""
    pattern, names = re.compile(b"(?s)(%s)" % b")|(".join(formats)), list(formats.values())

    def match(start: bytes) -> str | None:
        found = pattern.match(start)
        return names[(found.lastindex or 0) - 1] if found else None

    return match


# What a file is, if it is a model in a format other than plain ARPA.
binary_format = _matcher(_FORMATS)
# What a file is and what to do about it, if it is neither a text nor a model.
other_format = _matcher(_NOT_TEXT)
