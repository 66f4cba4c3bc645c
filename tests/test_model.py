import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import naive
import numpy as np
import pytest
from conftest import FEW_COUNTS, entries, expects, write
from pytest import approx

import ngram_lm
from ngram_lm.text.lexicon import Lexicon
from ngram_lm.text.spans import Spans


def test_every_way_of_scoring_agrees(austen, persuasion):
    lines = [*persuasion[:300], "", "naïve\u00a0she", "she\nwas", " ".join(persuasion[:200])]
    batch = austen.score_batch(iter(lines))
    assert list(batch) == list(map(austen.score, lines))
    assert list(batch) == list(austen.score_batch(map(str.split, lines)))
    assert batch == approx([sum(x.log10_prob for x in austen.token_scores(line)) for line in lines])
    assert austen.evaluate(lines, keep_empty_lines=True).log10_prob == approx(batch.sum())
    assert len(austen.score_batch([])) == 0


def test_a_long_line_keeps_its_contexts_across_tiles(austen, persuasion):
    table = entries(austen)
    words = [
        "<s>",
        *(w if w in austen.vocabulary else "<unk>" for w in " ".join(persuasion[:200]).split()),
    ]
    expected = [
        naive.back_off(table, tuple(words[max(i - 2, 0) : i]), words[i])
        for i in range(1, len(words))
    ]
    assert [x.log10_prob for x in austen.token_scores(words[1:], eos=False)] == approx(
        expected, abs=1e-5
    )


def test_a_huge_line_keeps_its_contexts_across_steps(austen, persuasion):
    line = " ".join(persuasion * 12)
    assert austen.score_batch([line])[0] == austen.score(line)


@expects(FEW_COUNTS)
def test_a_context_with_very_many_followers():
    words = [f"w{i}" for i in range(140_000)]
    model = ngram_lm.train([f"x {word}" for word in words[::2]] + words, 2)
    scores = model.token_scores(" ".join(f"x {word}" for word in words), eos=False)
    assert [x.order for x in scores[1::2]] == [2, 1] * 70_000
    assert [model.prob(word, "x") for word in words] == approx([10 ** x[1] for x in scores[1::2]])


@expects(FEW_COUNTS)
def test_followers_that_full_lines_of_the_index_lost_are_still_scored():
    """Evenly spaced ids never fill a line, so these followers are drawn at random."""
    words = np.array([f"w{i}" for i in range(140_000)])
    follows = np.random.default_rng(0).random(len(words)) < 0.15
    model = ngram_lm.train([*(f"x {word}" for word in words[follows]), *words.tolist()], 2)
    lookups = model.storage.lookups
    index = lookups.cells[lookups.extents[8] :]  # From the bigrams' directory on.
    assert index.reshape(-1, 16)[index[0] :, -1].any()
    scores = model.token_scores(" ".join(f"x {word}" for word in words), eos=False)[1::2]
    assert [x.order for x in scores] == (1 + follows).tolist()
    assert [model.prob(word, "x") for word in words.tolist()] == approx(
        [10 ** x[1] for x in scores]
    )


def test_a_hash_collision_does_not_merge_words():
    spans = Spans.of_lines(b"elephantine\nelephantina\nelephantines\nelephantine\n")
    spans.keys[:] = spans.keys[0]
    assert list(Lexicon().add(spans)) == [3, 4, 5, 3]


def test_figures_do_not_depend_on_threads_or_passages(austen, persuasion):
    path = write("test.txt", "\n".join(persuasion))
    result = austen.evaluate(path, threads=1)
    assert result == austen.evaluate(path, threads=3) == austen.evaluate(persuasion)
    assert result.perplexity_interval[0] < result.perplexity < result.perplexity_interval[1]


@expects(FEW_COUNTS)
def test_the_signature_tells_incomparable_figures_apart(tiny):
    signatures = [
        tiny.evaluate(["a z"]).signature,
        tiny.evaluate(["a y"]).signature,
        tiny.evaluate(["a z"], lowercase=True).signature,
        tiny.evaluate(["a z"], eos=False).signature,
        ngram_lm.train("t.txt", min_count=2).evaluate(["a z"]).signature,
    ]
    assert len(set(signatures)) == 5
    assert ngram_lm.train("t.txt", 3, "katz").evaluate(["a  z"]).signature == signatures[0]


def test_vocabulary_is_a_sequence(tiny):
    assert list(tiny.vocabulary) == ["<unk>", "<s>", "</s>", "a", "b", "c"]
    assert (tiny.vocabulary[-1], tiny.vocabulary.index("b"), "z" in tiny.vocabulary) == (
        "c",
        4,
        False,
    )


def test_threads_share_a_model(austen, persuasion):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(austen.score, persuasion)) == list(austen.score_batch(persuasion))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_process_pools(method, austen, persuasion):
    austen.save("m.nglm")
    loaded = ngram_lm.load("m.nglm")
    assert len(pickle.dumps(loaded)) < 1000
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        for model in (austen, loaded):
            assert np.array_equal(
                pool.submit(model.score_batch, persuasion).result(), austen.score_batch(persuasion)
            )


@expects(FEW_COUNTS)
def test_a_pickle_never_becomes_another_model(tiny):
    loaded = ngram_lm.load("t.nglm", lowercase=True)
    pickled = pickle.dumps(loaded)
    assert pickle.loads(pickled).score("A B") == tiny.score("a b")
    ngram_lm.train(["x y"], output="t.nglm")
    assert loaded.score("a b") == tiny.score("a b")
    with pytest.raises(ngram_lm.NgramError, match="has changed"):
        pickle.loads(pickled)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_mapping_is_released_where_it_would_lock_the_file(tiny, monkeypatch):
    monkeypatch.setattr("ngram_lm.storage.saving._MAPPED_FILES_ARE_LOCKED", True)
    monkeypatch.setattr("ngram_lm.storage.loading.LARGEST_COPIED", 0)
    loaded, name = ngram_lm.load("t.nglm"), str(Path("t.nglm").resolve())
    before = loaded.score("a b"), loaded.generate(seed=1)
    pickle.loads(pickle.dumps(loaded))
    assert name in Path("/proc/self/maps").read_text()
    loaded.save("t.nglm")
    assert name not in Path("/proc/self/maps").read_text()
    assert (loaded.score("a b"), loaded.generate(seed=1)) == before


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import ngram_lm.cli.commands", "numpy"),
        ("ngram_lm.load('t.nglm').info()", "llvmlite"),
        ("ngram_lm.train('t.txt').evaluate('t.txt')", "nltk matplotlib jinja2 tqdm distributed"),
    ],
)
def test_heavy_libraries_stay_unimported(tiny, code, absent):
    script = f"import sys, ngram_lm; {code}; print(*set(sys.modules) & set({absent.split()}))"
    done = subprocess.run(
        [sys.executable, "-Wignore", "-c", script], capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("\n", "")
