"""For commands whose results come a row at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ngram_lm.text.writing.tables import Table, Values


def write_rows(table: Table, rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        columns = [Values(x) if isinstance(x[0], str) else np.array(x) for x in zip(*rows)]
        table.write(table.render(list(columns)))
