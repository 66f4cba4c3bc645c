import subprocess
import sys

import pytest
from conftest import expects, write

import ngram_lm

# Kaldi writes its warnings straight to the process's streams.
ARPA2FST = """
import sys, kaldilm
for name in sys.argv[1:]:
    fst = kaldilm.arpa2fst(name, read_symbol_table="words.txt", disambig_symbol="#0")
    assert fst.count("\\n") > 1000
"""


def skipped(*names):
    done = subprocess.run([sys.executable, "-c", ARPA2FST, *names], capture_output=True, check=True)
    return (done.stdout + done.stderr).count(b"skipped")


@expects("the model lacks")
@pytest.mark.parametrize("unknown", [[], ["<UNK>"]])
def test_arpa2fst_skips_no_ngram(emma, unknown):
    pytest.importorskip("kaldilm")
    text, words = emma[:400], sorted({*" ".join(emma[200:600]).split()})
    symbols = ["<eps>", *unknown, *words, "#0", "<s>", "</s>"]
    write("words.txt", "".join(f"{symbol} {number}\n" for number, symbol in enumerate(symbols)))
    ngram_lm.count(text).save("a.counts")
    options = {"vocab": "words.txt", "closed_vocabulary": not unknown}
    models = {
        "text.arpa": ngram_lm.train(text, **options),
        "katz.arpa": ngram_lm.train("a.counts", 3, "katz", counts=True, prune="0,0,1", **options),
        "cut.arpa": ngram_lm.train(text).prune(vocab="words.txt"),
    }
    models["mixed.arpa"] = ngram_lm.mix(
        [models["text.arpa"], models["katz.arpa"]], weights=[0.5, 0.5]
    )
    models["small.arpa"] = models["mixed.arpa"].prune(max_ngrams=3000)
    for name, model in models.items():
        model.save(name)
        assert ngram_lm.load(name).info(check=True)["max_normalization_error"] < 1e-5
    assert skipped(*models) == 0
    ngram_lm.train(text, output="all.arpa")
    assert skipped("all.arpa") > 0
