"""Reads a training text, once, into a column of word ids."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.runtime.arrays.indexing import take
from ngram_lm.runtime.arrays.limits import MAX_COUNT, require_within
from ngram_lm.runtime.kernels import I64, U32
from ngram_lm.runtime.tasks.columns import Allocator, Column, concatenated, whole
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.description import Description
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.reading.files import name_of
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import PASSAGE_BYTES, Text, given_paths, paths_in
from ngram_lm.text.reading.shards import remote_files
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.training.counting.numbering import Shard, combine, read_shard
from ngram_lm.training.counting.segmentation import hint_at_raw_prose, refuse_unsegmented
from ngram_lm.training.counting.word_choice import WordChoice

if TYPE_CHECKING:
    from ngram_lm.training.counting.word_list import WordList


@dataclass
class Corpus:
    vocabulary: Vocabulary
    tokenizer: Tokenizer
    tokens: Column  # <s> w1 ... wm </s> <s> ...; nothing if only counts were given.
    occurrences: I64  # Of each word.
    word_list: "WordList | None" = None
    absent: tuple[int, ...] = ()  # The special words that the counts and the model leave out.
    is_cut_off: bool = False  # Whether count files left out some of a context's followers.
    is_limited: bool = False  # Whether `<unk>` stands for words that the options left out.
    # If it was read as documents, `tokens` has only a `</s>` after each. They came from here:
    lines: Column | None = None
    files: tuple[tuple[str | None, int], ...] = ()  # Each name, and how many it has in a row.

    def with_tokens(self, tokens: U32) -> "Corpus":
        """Another text, such as a part of this one, in the same vocabulary."""
        occurrences = np.bincount(tokens, minlength=len(self.vocabulary))
        return replace(self, tokens=tokens, occurrences=occurrences)

    def description(self, smoothing: str, parameters: dict[str, Any]) -> Description:
        """Of a model of this corpus."""
        return Description(
            smoothing,
            self.tokenizer,
            lists_unk=UNK not in self.absent,
            has_bos=BOS not in self.absent,
            has_eos=EOS not in self.absent,
            unk_spelling=(self.word_list and self.word_list.unk_spelling) or "<unk>",
            parameters=parameters,
        )


def read_corpus(
    text: Text,
    options: TextOptions,
    choice: WordChoice,
    workspace: Workspace,
    as_documents: bool = False,
) -> Corpus:
    listed, size = choice.read_list(options), passage_size(workspace)
    if remote := remote_files(text, workspace, options):
        task = partial(_read_file, options, workspace.allocator, size, as_documents)
        shards = workspace.run(task, remote, "reading")
    else:
        shards = [read_shard(text, options, workspace, size, as_documents)]

    whole_text, first_ids = combine(shards, listed.spelling if listed else b"")
    if not whole_text.occurrences[UNK] and not whole_text.occurrences[EOS + 1 :].any():
        raise InputError(f"there are no words in {_describe(text, paths_in(text))}")
    if options.tokenizer in (None, "words"):
        refuse_unsegmented(whole_text.scripts)

    vocabulary, sorted_ids = Vocabulary.sorted(whole_text.spelling, workspace.at_home())
    occurrences = _recount(whole_text.occurrences, sorted_ids, len(vocabulary))
    if options.tokenizer is None and given_paths(text):
        hint_at_raw_prose(vocabulary, occurrences)
    vocabulary, kept_ids = vocabulary.subset(choice.kept(vocabulary, occurrences, listed))
    occurrences = _recount(occurrences, kept_ids, len(vocabulary))
    require_within(MAX_COUNT, int(occurrences.max()), "the count of one word", "use less text")

    final_ids = [workspace.allocator.keep(kept_ids[sorted_ids[ids]]) for ids in first_ids]
    chunks = [(chunk, ids) for shard, ids in zip(shards, final_ids) for chunk in shard.chunks]
    breaks = np.cumsum([0, *(len(chunk) for chunk, _ in chunks)]).tolist()
    tokens = workspace.allocator.column(breaks[-1], np.uint32)
    workspace.run(partial(_renumber, tokens), list(zip(chunks, pairwise(breaks))))
    tokenizer = replace(options.applied_to(Tokenizer()), changed_corpus=whole_text.is_changed)
    corpus = Corpus(
        vocabulary, tokenizer, tokens, occurrences, listed, is_limited=choice.is_limited
    )
    if as_documents:
        corpus.lines = concatenated([x for each in shards for x in each.lines], workspace.allocator)
        given = dict(zip(map(name_of, remote), map(name_of, paths_in(text, options) or [])))
        corpus.files = tuple((given.get(x or "", x), n) for each in shards for x, n in each.files)
    return corpus


def set_aside(corpus: Corpus, blocks: list[slice], choice: WordChoice) -> tuple[Corpus, bytes]:
    """The corpus without the blocks, in a vocabulary of its own; and the blocks as text."""
    tokens, is_held = corpus.tokens[:], np.zeros(len(corpus.tokens), np.bool_)
    for block in blocks:
        is_held[block] = True
    held = tokens[is_held]
    text = corpus.vocabulary.lines_of(held).replace(b"\n", b" ").replace(b" </s> ", b"\n")
    occurrences = corpus.occurrences - np.bincount(held, minlength=len(corpus.vocabulary))
    vocabulary, ids = corpus.vocabulary.subset(choice.kept(corpus.vocabulary, occurrences))
    rest = replace(corpus, vocabulary=vocabulary, is_limited=choice.is_limited)
    return rest.with_tokens(ids.take(tokens[~is_held])), text


def passage_size(workspace: Workspace) -> int:
    return max(min(PASSAGE_BYTES, workspace.capacity // (2 * workspace.threads)), 1)


def _describe(text: Text, paths: list[Path] | None) -> str:
    if paths is None:
        return "the sentences (a generator can be read only once)"
    return name_of(paths[0]) if len(paths) == 1 else f"the input, which has {len(paths)} files"


def _read_file(
    options: TextOptions, allocator: Allocator, size: int, as_documents: bool, path: Path
) -> Shard:
    return read_shard(path, options, Workspace(allocator=allocator), size, as_documents)


def _recount(occurrences: I64, new_ids: U32, size: int) -> I64:
    return np.bincount(new_ids, occurrences, size).astype(np.int64)


def _renumber(tokens: Column, job: tuple[tuple[Column, Column], tuple[int, int]]) -> None:
    (chunk, new_ids), (start, stop) = job
    tokens[start:stop] = take(whole(new_ids), chunk[:])
