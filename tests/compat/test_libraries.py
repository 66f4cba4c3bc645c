"""Libraries that import `kenlm` give the same results on our module, with a KenLM binary file."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, expects, write
from real_kenlm import real_kenlm

import ngram_lm
from ngram_lm.compat import kenlm as ours

theirs = real_kenlm()


def build_binary(peers, options, target):
    command = [peers / "bin/build_binary", *options.split(), "m.arpa", target]
    subprocess.run(command, check=True, capture_output=True)


@expects("ARPA cannot store")
def test_datatroves_perplexities(peers, emma, persuasion, monkeypatch):
    sentencepiece = pytest.importorskip("sentencepiece")
    perplexity = pytest.importorskip("datatrove.utils.perplexity")
    # It would download the two files. Here they are in the current folder.
    monkeypatch.setattr(perplexity, "cached_asset_path_or_download", lambda url: Path(url).name)
    corpus = write("corpus.txt", "\n".join(emma[:1000]))
    sentencepiece.SentencePieceTrainer.train(
        input=corpus, model_prefix="en.sp", vocab_size=400, model_type="bpe", minloglevel=2
    )
    pieces = sentencepiece.SentencePieceProcessor("en.sp.model").encode(emma[:1000], out_type=str)
    ngram_lm.train(pieces, 5, tokenizer="exact", output="m.arpa")
    build_binary(peers, "probing", "en.arpa.bin")
    documents = [*persuasion[:100], "“Café” in 1816…\nA second line 🙂", "床前明月光，", ""]

    def perplexities(module):
        monkeypatch.setitem(sys.modules, "kenlm", module)
        model = perplexity.KenlmModel("wikipedia", "en")
        assert isinstance(model.model, module.Model)
        return [model.get_perplexity(document) for document in documents]

    # It rounds to one decimal, and KenLM sums in float32.
    assert perplexities(ours) == pytest.approx(perplexities(theirs), abs=0.11, rel=1e-5)


@expects("ARPA cannot store")
def test_pycorrectors_detector(peers, monkeypatch, tmp_path):
    if (spec := importlib.util.find_spec("pycorrector")) is None:
        pytest.skip("needs pycorrector")
    # The package's own __init__ would import its neural models, which need torch.
    monkeypatch.setitem(sys.modules, "pycorrector", importlib.util.module_from_spec(spec))
    monkeypatch.setenv("PYCORRECTOR_DATA_DIR", str(tmp_path))
    module = pytest.importorskip("pycorrector.detector")
    poems = (ROOT / "corpora/tang-poems.txt").read_text(encoding="utf-8").split()
    ngram_lm.train(poems, 4, tokenizer="chars", output="m.arpa")
    build_binary(peers, "-q 8 -a 22 trie", "zh.klm")
    lines = [line.replace("，", "").replace("。", "") for line in poems[:400:8]]
    with_errors = [f"{line[:5]}脑{line[6:]}" for line in lines]
    small = str(write("words.txt", "明月 10\n"))
    names = "word_freq_path", "person_name_path", "place_name_path"

    def errors(kenlm):
        monkeypatch.setitem(sys.modules, "kenlm", kenlm)
        detector = module.Detector("zh.klm", **dict.fromkeys(names, small))
        detector.enable_word_error(False)  # That part does not use the model.
        found = [detector.detect(line) for line in lines + with_errors]
        assert isinstance(detector.lm, kenlm.Model)
        return found

    found = errors(ours)
    assert found == errors(theirs)
    assert sum(error[0] == "脑" for own in found for error in own) > len(lines) / 2


def test_datatrove_normalises_numbers_in_its_own_way(tiny):
    """The manual warns of this."""
    model = pytest.importorskip("datatrove.utils.perplexity").KenlmModel("wikipedia", "en")
    scores = ngram_lm.load("t.nglm", normalize="ccnet").token_scores("1816")
    assert (model.normalize("1816"), scores[0].token) == ("0", "0000")
