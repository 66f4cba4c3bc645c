from pathlib import Path

import pytest
from conftest import as_bytes, cli, entries

import ngram_lm
from ngram_lm import NgramError


@pytest.mark.parametrize("output", ["m.nglm --compact", "m.arpa.gz", "m.bin", "-"])
def test_the_file_is_just_under_the_size(output, emma):
    ngram_lm.train(emma[:2500], 6, output="big.nglm")
    done = cli("prune", "big.nglm", "--max-size", "150K", "-o", *output.split())
    size = len(done.stdout.encode()) or Path(output.split()[0]).stat().st_size
    assert 0.99 * 150 * 1024 < size <= 150 * 1024


@pytest.mark.parametrize("compact", [False, True])
def test_it_keeps_the_ngrams_that_max_ngrams_would(compact, austen):
    size = 200_000 if compact else 700_000
    pruned = austen.prune(max_size=size, compact=compact)
    assert 0.99 * size < len(as_bytes(pruned)) <= size
    same = austen.prune(max_ngrams=sum(pruned.ngrams), compact=compact)
    assert as_bytes(pruned) == as_bytes(same)


def test_a_model_that_fits_keeps_everything(tiny):
    assert entries(tiny.prune(max_size="1M")).keys() == entries(tiny).keys()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_size": 100}, r"at least [\d,]+ bytes.*vocab"),
        ({"max_size": "50%"}, "not a share"),
        ({"max_size": "big"}, "max_size= takes a size"),
        ({"max_size": "1M", "threshold": 0.1}, "only one of"),
    ],
)
def test_sizes_that_are_refused(options, cause, tiny):
    with pytest.raises(NgramError, match=cause):
        tiny.prune(**options)
