"""An index of every n-gram in a corpus, as users hold it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ngram_lm.api.trainer import Resources
from ngram_lm.applications.indexing.index_file import Dimensions, IndexFile
from ngram_lm.applications.indexing.phrases import Occurrence, Phrases
from ngram_lm.errors import OptionError, whole_number
from ngram_lm.runtime.kernels.shortcuts import shortcut
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage import nglm
from ngram_lm.storage.loading import mapped_temporary
from ngram_lm.text.reading.options import TextKeywords, TextOptions
from ngram_lm.text.reading.reader import Sentence, Text
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.writing.output import refuse_overwriting, replacing

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ngram_lm.applications.indexing.filtering import MatchSelection


class CorpusIndex:
    """Counts and finds phrases of any length. A phrase is a `str`, tokens or ids."""

    def __init__(self, file: IndexFile) -> None:
        self.file, self.phrases = file, Phrases(file)  # For the package's own use.

    @property
    def tokenizer(self) -> Tokenizer:
        return self.file.tokenizer

    def __repr__(self) -> str:
        return f"<CorpusIndex: {self.file.dimensions}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return CorpusIndex, (self.file,)

    @shortcut(lambda index: index.phrases.quick_count())
    def count(self, phrase: Sentence) -> int:
        """How often the corpus has it. `<s>` and `</s>` stand for the edges of a document."""
        return self.phrases.count(phrase)

    def followers(self, phrase: Sentence, k: int = 10) -> list[tuple[str, int]]:
        """The k commonest next tokens, with their counts. `</s>` is a document's end."""
        with self.file.unchanged():
            return self.phrases.followers(
                self.phrases.quick_words_of(phrase), whole_number(k, "k", least=0)
            )

    def find(self, phrase: Sentence, k: int = 10) -> list[Occurrence]:
        """The first k occurrences, each with its `file`, its `line` and some `text` around it."""
        with self.file.unchanged():
            return self.phrases.find(self.phrases.words_of(phrase), whole_number(k, "k", least=0))

    def overlap(
        self,
        texts: Text,
        min_length: int = 13,
        *,
        tokens: bool = False,
        threads: int | None = None,
        progress: bool = False,
        **text_options: "Unpack[TextKeywords]",
    ) -> dict[str, Any]:
        """The columns that `ngram-lm overlap` prints, with an entry for each text or token."""
        from ngram_lm.applications.indexing.table import OverlapRows

        rows = OverlapRows(self.file, TextOptions(**text_options), min_length, tokens)
        return rows.columns(texts, Workspace.local(threads, progress))

    def filter(self, text: Text, max_match: int, **options: Any) -> "MatchSelection":
        """The lines, records or texts that share no run of more than `max_match` tokens with it."""
        from ngram_lm.applications.indexing.filtering import MatchSelection

        return MatchSelection(self.file, text, max_match=max_match, **options)


def index(
    corpus: Text,
    *,
    output: str | os.PathLike[str] | None = None,
    memory: int | str | None = None,
    temp_dir: str | os.PathLike[str] | None = None,
    scheduler: Any = None,
    threads: int | None = None,
    progress: bool = False,
    **text_options: "Unpack[TextKeywords]",
) -> CorpusIndex:
    """Index files, folders or an iterable. Each record, line or `str` is a document."""
    from ngram_lm.applications.indexing.building import BYTES_A_TOKEN, build

    options = TextOptions(**text_options)
    resources = Resources(memory, temp_dir, scheduler, threads, progress)
    if output is not None:
        write_index(corpus, options, resources, Path(output))
        return load_index(output, verify=False)
    with resources.workspace(BYTES_A_TOKEN) as workspace:
        packed, folder = build(corpus, options, workspace), workspace.allocator.folder
        if folder is None:
            return CorpusIndex(IndexFile(nglm.in_memory(packed, workspace)))
        return CorpusIndex(IndexFile(mapped_temporary(packed, folder, workspace)))


def write_index(corpus: Text, options: TextOptions, resources: Resources, output: Path) -> str:
    """Returns a description of what it wrote."""
    from ngram_lm.applications.indexing.building import BYTES_A_TOKEN, build

    if output.suffix.lower() != ".ngix":
        raise OptionError(f"an index's name ends in .ngix: {output}")
    refuse_overwriting([output], [corpus])
    with resources.workspace(BYTES_A_TOKEN, output=output) as workspace, replacing(output) as draft:
        workspace.require_shared(draft)
        packed = build(corpus, options, workspace)
        nglm.write(packed, draft, f"write {output}", workspace)
    return str(Dimensions(**packed.header["dimensions"]))


def load_index(
    path: str | os.PathLike[str],
    *,
    verify: bool = True,
    copy: bool = False,
    threads: int | None = None,
) -> CorpusIndex:
    """Open an `.ngix` file. `verify=False` skips the checksum; `copy=True` never maps the file."""
    return CorpusIndex(IndexFile.open(Path(path), verify, copy, Workspace.local(threads)))
