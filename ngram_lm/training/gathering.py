"""The steps from the input to its statistics, as the training options ask for them."""

from dataclasses import replace

import numpy as np

from ngram_lm.errors import InputError, OptionError, option, warn
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.reading.reader import Text
from ngram_lm.training.counting.corpus import Corpus, read_corpus
from ngram_lm.training.counting.counter import CountLevel, count_corpus, without_words
from ngram_lm.training.counting.held_out import read_held_out
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.counting.word_choice import WordChoice
from ngram_lm.training.options import TrainOptions


def word_choice(options: TrainOptions) -> WordChoice:
    return WordChoice(options.vocab, options.min_count, options.max_vocab, options.vocab_format)


def absent_words(options: TrainOptions) -> tuple[int, ...]:
    """The special words that the model will not have."""
    is_wanted = {UNK: not options.closed_vocabulary, BOS: options.bos, EOS: options.eos}
    return tuple(word for word in is_wanted if not is_wanted[word])


def gather_statistics(options: TrainOptions, source: Text, workspace: Workspace) -> Statistics:
    """Those of a text, or of count files."""
    if not options.counts:
        return count_statistics(options, read_text(options, source, workspace), workspace)
    from ngram_lm.training.counting.count_files import read_counts

    counted = read_counts(source, options.order, options.text, word_choice(options), workspace)
    return as_statistics(options, *counted, workspace)


def read_text(options: TrainOptions, text: Text, workspace: Workspace) -> Corpus:
    return read_corpus(text, options.text, word_choice(options), workspace)


def count_statistics(options: TrainOptions, corpus: Corpus, workspace: Workspace) -> Statistics:
    return as_statistics(options, corpus, count_corpus(corpus, options.order, workspace), workspace)


def as_statistics(
    options: TrainOptions, corpus: Corpus, levels: list[CountLevel], workspace: Workspace
) -> Statistics:
    """Counts as the smoothers get them: without the absent words, and with the --dev text."""
    absent = absent_words(options)
    for word, marker, flag in ((BOS, "<s>", option(bos=False)), (EOS, "</s>", option(eos=False))):
        if options.counts and word in corpus.absent and word not in absent:
            warn(f"the counts have no {marker}, so the model has none, as with {flag}")
    if not np.delete(corpus.occurrences, [BOS, *absent]).any():
        raise InputError("the input has only markers or <unk>, and the model leaves those out")
    if leaving := [word for word in absent if word not in corpus.absent]:
        levels = without_words(levels, leaving, workspace)
        corpus = replace(corpus, absent=tuple(sorted([*corpus.absent, *leaving])))
    dev = (
        None if options.dev is None else read_held_out(options.dev, options.text, corpus, workspace)
    )
    statistics = Statistics(corpus, levels, options.order, workspace, options.thresholds, dev)
    if (least := options.thresholds[0]) and not statistics.listed_words[EOS + 1 :].any():
        message = f"{option('prune')} drops every word, since none occurs more than {least} time(s)"
        if least > 9 or not statistics.vocabulary_size:
            raise OptionError(f"{message}; give a threshold for each order, with commas: 0,0,1")
        warn(message)
    return statistics
