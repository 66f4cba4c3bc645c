"""The commands and the calls take their training options from one place."""

import inspect
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import as_bytes, write

import ngram_lm
from ngram_lm.api.keywords import FOR_TEXT
from ngram_lm.cli.building import train
from ngram_lm.evaluation.comparing.command import train_command
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.training.options import OPTIONS, TrainOptions


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"order": 2, "smoothing": "katz", "prune": "0,1", "min_count": 2, "compact": True},
        {"classes": True, "cache": True, "dev": Path("a.txt"), "max_vocab": 9, "bos": False},
        {"vocab": Path("a.txt"), "vocab_format": "words", "closed_vocabulary": True, "eos": False},
        {"counts": True, "text": TextOptions(lowercase=True, ids=False, encoding="latin-1")},
    ],
    ids=str,
)
def test_a_suggested_command_reads_back_as_its_options(given):
    write("a.txt", "a b\n")
    options = TrainOptions(**given)
    parsed = train.make_context("train", shlex.split(train_command("a.txt", options))[2:]).params
    text = TextOptions(**{name: parsed[name] for name in FOR_TEXT})
    assert replace(TrainOptions(**{x: parsed[x] for x in OPTIONS}), text=text) == options


def test_the_calls_show_their_options_and_refuse_others():
    parameters = inspect.signature(ngram_lm.train).parameters
    assert all(parameters[name].default == each.default for name, each in OPTIONS.items())
    with pytest.raises(TypeError, match=r"count\(\) got an unexpected keyword argument 'prune'"):
        ngram_lm.count(["a b"], prune=1)


@pytest.mark.parametrize("counted", [{}, {"min_count": 2, "eos": False}], ids=str)
def test_counts_give_the_ensemble_that_training_does(emma, counted):
    options = {"order": 2, "classes": True, "cache": True}
    model = ngram_lm.count(emma[:4000], 3, **counted).estimate(**options)
    assert model.info()["class_models"]
    assert as_bytes(model) == as_bytes(ngram_lm.train(emma[:4000], **options, **counted))


def test_counts_from_a_file_give_no_ensemble():
    ngram_lm.count(["a b"]).save("a.counts")
    with pytest.raises(ngram_lm.NgramError, match="the text itself"):
        ngram_lm.load_counts("a.counts").estimate(classes=True)
