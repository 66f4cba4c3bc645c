import pickle
import warnings

import numpy as np
import pytest
from conftest import cli, write

import ngram_lm
from ngram_lm import errors
from ngram_lm.cli.commands import main
from ngram_lm.errors import FileError, OptionError, real_number, whole_number


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("use --lowercase.", "use lowercase=True."),
        ("(--no-split-sentences)", "(split_sentences=False)"),
        ("--tokenizer words --lowercase --ids", 'tokenizer="words", lowercase=True, ids=True'),
        ("--tokenizer is one of", "tokenizer= is one of"),
        ("--field NAME, or --order 5.", "field=NAME, or order=5."),
        ("--memory 1.5G or --encoding utf-16-le", 'memory="1.5G" or encoding="utf-16-le"'),
        ("the model's --max-vocab isn't", "the model's max_vocab= isn't"),
        ("`convert --lowercase`, 'a --b' and models--gpt2/--x", None),
    ],
)
def test_python_callers_are_shown_keywords(written, shown):
    for kind in (OptionError, FileError, ngram_lm.NgramWarning):
        assert str(pickle.loads(pickle.dumps(kind(written)))) == (shown or written)


@pytest.mark.parametrize("command", ["train", "evaluate", "filter"])
def test_every_switch_is_known_as_one(command):
    switches = [x for x in main.get_command(None, command).params if getattr(x, "is_flag", False)]
    for switch in (x for x in switches if x.name not in ("as_json", "progress")):
        assert str(OptionError(switch.opts[0])) == f"{switch.name}=True"


def test_each_caller_gets_its_own_spelling():
    with pytest.raises(ngram_lm.NgramError, match="field=NAME"):
        ngram_lm.train(write("a.csv", "text\na\n"))
    assert "--field NAME" in cli("train", "a.csv", "-o", "m.nglm", status=1).stderr


def test_a_warning_points_at_the_caller(tiny):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        tiny.evaluate(["x y z"])
    assert [each.filename for each in caught] == [__file__]
    assert "lowercase=True" in str(caught[0].message)


@pytest.mark.parametrize("value", [2, 2.0, np.uint8(2), np.float32(2), np.array(2)])
def test_any_type_of_number_is_an_option(value):
    assert repr((whole_number(value, "k", 1), real_number(value, "k", 0, 2))) == "(2, 2.0)"


@pytest.mark.parametrize("value", [2.5, "2", None, True, np.nan, np.inf, 0, [2], np.arange(2)])
def test_other_values_are_refused(value):
    with pytest.raises(OptionError, match=r"^top_k= must be"):
        whole_number(value, "--top-k", 1)


def test_a_notice_goes_to_the_logger(caplog, monkeypatch):
    monkeypatch.setattr(errors, "show_notice", None)
    with caplog.at_level("INFO", "ngram_lm"):
        errors.notice("50% done")
    assert caplog.messages == ["50% done"]
