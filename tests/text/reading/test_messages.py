import warnings

import numpy as np
import pytest
from conftest import cli, write

import ngram_lm
from ngram_lm import errors
from ngram_lm.errors import OptionError, option, real_number, whole_number


@pytest.mark.parametrize(
    ("values", "flags", "keywords"),
    [
        ({"split_sentences": False}, "--no-split-sentences", "split_sentences=False"),
        ({"field": "a", "ids": True}, "--field a --ids", 'field="a", ids=True'),
        ({"field": "NAME", "order": 5}, "--field NAME --order 5", "field=NAME, order=5"),
        ({"eos_token": "<|end|>"}, "--eos-token '<|end|>'", 'eos_token="<|end|>"'),
    ],
)
def test_an_option_has_two_spellings(values, flags, keywords, monkeypatch):
    assert (option(**values), option("max_vocab")) == (keywords, "max_vocab=")
    monkeypatch.setattr(errors, "shows_flags", True)
    assert (option(**values), option("max_vocab")) == (flags, "--max-vocab")


def test_the_users_own_text_is_shown_as_it_is():
    with pytest.raises(ngram_lm.NgramError, match="a --lowercase b"):
        ngram_lm.load("a --lowercase b.nglm")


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
        whole_number(value, option("top_k"), 1)


def test_a_notice_goes_to_the_logger(caplog, monkeypatch):
    monkeypatch.setattr(errors, "show_notice", None)
    with caplog.at_level("INFO", "ngram_lm"):
        errors.notice("50% done")
    assert caplog.messages == ["50% done"]
