import pickle
import unicodedata
import warnings
from collections import Counter
from pathlib import Path

import naive
import pytest
from conftest import FEW_COUNTS, as_bytes, cli, entries, expects, write
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import ngram_lm
from ngram_lm import NgramError, NgramWarning, load_counts
from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.training.gathering import (
    gather_statistics,
)
from ngram_lm.training.options import (
    TrainOptions,
)

FROM_COUNTS = [
    *("mle", "laplace", "lidstone:0.3", "good-turing", "katz", "jelinek-mercer:0.7"),
    *("witten-bell", "absolute-discounting", "kneser-ney", "modified-kneser-ney", "stupid-backoff"),
]
options = st.fixed_dictionaries(
    {"prune": st.sampled_from([0, "0,1"]), "bos": st.booleans(), "eos": st.booleans()},
    optional={"vocab": st.just(["a b z"]), "closed_vocabulary": st.just(True)},
)
corpora = naive.corpora.map(lambda lines: [*lines, ["a", "b"]])


def count_file(name, counts):
    return write(name, "".join(f"{' '.join(ngram)}\t{n}\n" for ngram, n in counts.items()))


def as_dict(counts):
    orders = range(1, counts.order + 1)
    return {tuple(ngram.split()): c for n in orders for ngram, c in counts.most_common(n)}


def checksum(model):
    return model.storage.checksum


def is_normalised(model):
    return model.info(check=True)["max_normalization_error"] < 1e-5


@given(naive.corpora, st.integers(1, 5))
def test_a_file_has_a_line_for_each_ngram(corpus, order):
    ngram_lm.count(corpus, order).save("a.counts")
    expected = count_file("b.counts", naive.count(corpus, order)).read_bytes()
    assert sorted(Path("a.counts").read_bytes().split(b"\n")) == sorted(expected.split(b"\n"))


@expects(FEW_COUNTS)
@expects("vocabulary does not have")
@given(st.lists(corpora, min_size=1, max_size=3), st.integers(2, 5), options, st.randoms())
def test_the_counts_of_the_parts_give_the_model_of_the_whole(parts, order, options, random):
    files = []
    for number, part in enumerate(parts):
        counts = list(naive.count(part, order).items())
        files.append(count_file(f"{number}.counts", dict(random.sample(counts, len(counts)))))
    whole = [sentence for part in parts for sentence in part]
    vocab = options.pop("vocab", None)
    added = load_counts(files[0], order, vocab=vocab)
    added = sum((ngram_lm.count(part, order, vocab=vocab) for part in parts[1:]), added)
    for method in random.sample(FROM_COUNTS, 4):
        expected = checksum(ngram_lm.train(whole, order, method, vocab=vocab, **options))
        summed = ngram_lm.train(files, order, method, counts=True, vocab=vocab, **options)
        assert checksum(summed) == checksum(added.estimate(method, **options)) == expected


@expects(FEW_COUNTS)
@pytest.mark.parametrize("method", FROM_COUNTS)
def test_each_method_gives_the_same_model_of_a_novel(method, emma):
    for name, part in (("a.counts.gz", emma[:200]), ("b.counts", emma[200:500])):
        ngram_lm.count(part, 4).save(name)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        counts = load_counts(["a.counts.gz", "b.counts"], min_count=2)
    expected = ngram_lm.train(emma[:500], 3, method, min_count=2)
    assert checksum(counts.estimate(method, order=3)) == checksum(expected)


@pytest.mark.parametrize("markers", [{"bos": False}, {"eos": False}, {"bos": False, "eos": False}])
def test_counts_without_markers_give_a_model_without_them(markers, emma):
    ngram_lm.count(emma[:200], 3, **markers).save("a.counts")
    with pytest.warns(NgramWarning, match="the counts have no </?s>"):
        model = ngram_lm.train("a.counts", counts=True)
    assert checksum(model) == checksum(ngram_lm.train(emma[:200], **markers))


@expects("too low a one", "seem to be cut off")
def test_files_as_other_programs_write_them():
    lines = "\ufeff<S> The 2\r\n\r\nThe\t</S>\t1\nthe  <UNK> 1\nzero 0\n<UNK> </S>\t1\n<S> the\t0"
    assert as_dict(load_counts(write("web.counts", lines), lowercase=True)) == naive.count(
        [["the"], ["the", "<unk>"]], 2
    )
    assert load_counts("web.counts")["<s> The"] == 2


@expects("too low a one", "seem to be cut off")
def test_a_line_that_begins_like_the_one_before():
    """Only whole words are taken over from that line, and its count is not one."""
    lines = ["a\t1", "a\t1\t2", "a 1 b\t3", "a 1 bc\t4", "a 1 b\t0", "a 1 bc\t5", "a 1\t10"]
    counts = load_counts(write("a.counts", "\n".join(lines)))
    assert counts.most_common(3) == [("a 1 bc", 9), ("a 1 b", 3)]
    assert counts.most_common(2) == [("a 1", 12), ("1 bc", 9), ("1 b", 3)]


@expects("too low a one")
def test_ngrams_across_sentences_are_left_out():
    write("a.counts", "<s> a\t2\na </s>\t2\n</s> <s>\t1\n<S> <S>\t2\n")
    with pytest.warns(NgramWarning, match="left out 2 n-gram"):
        assert as_dict(load_counts("a.counts")) == naive.count([["a"], ["a"]], 2)


@expects("too low a one")
def test_the_top_order_implies_the_others(emma):
    corpus = [words for words in map(str.split, emma[:200]) if len(words) > 1]
    counts = naive.count(corpus, 4)
    count_file("top.counts", {ngram: c for ngram, c in counts.items() if len(ngram) == 4})
    with pytest.warns(NgramWarning, match="were given the sum of the longer"):
        assert as_dict(load_counts("top.counts")) == counts
    model = ngram_lm.train("top.counts", 2, counts=True)
    assert checksum(model) == checksum(ngram_lm.train(corpus, 2))


def test_what_was_cut_off_goes_to_the_lower_order():
    write("a.counts", "<s> 4\na 4\nb 3\nc 1\n</s> 4\n<s> a 4\na b 3\nb </s> 3\n")
    with pytest.warns(NgramWarning, match=r"cut off.*16.7% at order 2"):
        model = ngram_lm.train("a.counts", 2, "mle", counts=True)
    # A quarter of what follows a is not listed, and is shared as the unigrams are.
    assert model.prob("b", "a") == approx(3 / 4 + 1 / 4 * 3 / 12)
    assert model.prob("c", "a") == approx(1 / 4 * 1 / 12)


@expects("seem to be cut off", FEW_COUNTS)
def test_counts_without_singletons_make_nearly_the_pruned_model(emma):
    counts = naive.count(map(str.split, emma[:2000]), 3)
    count_file("cut.counts", {ngram: c for ngram, c in counts.items() if c > 1 or len(ngram) == 1})
    cut, pruned = (
        ngram_lm.train("cut.counts", counts=True),
        ngram_lm.train(emma[:2000], prune="0,1"),
    )
    assert entries(cut).keys() == entries(pruned).keys()
    perplexities = [
        each.evaluate(emma[2000:2500]).perplexity_excluding_oov for each in (cut, pruned)
    ]
    assert perplexities[0] < 1.1 * perplexities[1]


lines_of_any_kind = st.lists(
    st.tuples(
        st.lists(st.sampled_from(["a", "a", "b", "c", "<unk>"]), min_size=1, max_size=3),
        st.sampled_from(["{}", "{}", "<s> {}", "{} </s>"]),
        st.sampled_from([1, 1, 2, 3, 40, 2**32, 2**40 + 1]),
    ).map(lambda row: f"{row[1].format(' '.join(row[0]))}\t{row[2]}\n"),
    max_size=30,
).map(lambda lines: "".join([*lines, "a b c a\t1\n"]))


@expects("too low a one", "the counts have no", "seem to be cut off", FEW_COUNTS)
@given(lines_of_any_kind, st.sampled_from(FROM_COUNTS), st.integers(1, 4))
def test_any_counts_give_a_normalised_model(lines, method, order):
    assert is_normalised(ngram_lm.train(write("a.counts", lines), order, method, counts=True))


@expects("too low a one", "the counts have no", "seem to be cut off")
@given(lines_of_any_kind, st.integers(2, 30), st.integers(16, 200), st.booleans())
def test_slices_on_disk_give_the_same_counts(lines, block, part, bos):
    def columns(workspace):
        counting = TrainOptions(order=4, counts=True, bos=bos)
        statistics = gather_statistics(counting, write("a.counts", lines), workspace)
        adjusted = [statistics.counts(order, adjusted=True) for order in statistics.orders]
        stored = [column for level in statistics.levels for column in vars(level).values()]
        return [column[:].tolist() for column in stored + adjusted]

    Path("spill").mkdir(exist_ok=True)
    sizes, expected = {"block": block, "part": part}, columns(Workspace())
    assert columns(Workspace(allocator=Allocator("spill"), capacity=200, **sizes)) == expected
    # The rows fit in memory, and it is only the n-grams that they imply that do not.
    capacity = len(lines.split()) + 64
    late = Workspace(spill=lambda: Allocator("spill"), capacity=capacity, **sizes)
    assert columns(late) == expected


@expects("cannot be kept")
def test_a_budget_changes_nothing(emma):
    ngram_lm.count(emma[:1500], 4).save("a.counts")
    model = ngram_lm.train("a.counts", 4, counts=True, memory="1M", closed_vocabulary=True)
    assert checksum(model) == checksum(ngram_lm.train(emma[:1500], 4, closed_vocabulary=True))


@expects(FEW_COUNTS)
def test_counts_above_32_bits_are_exact():
    large = Counter({ngram: c * (2**33 + 1) for ngram, c in naive.count(["ab", "ac"], 2).items()})
    counts = load_counts([count_file("a.counts", large)] * 2)
    assert counts["a b"] == 2**34 + 2
    (counts + ngram_lm.count(["a b"], 2)).save("b.counts")
    assert as_dict(load_counts("b.counts")) == large + large + naive.count(["ab"], 2)
    assert counts.estimate().prob("b", "a") == approx(0.5)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("the cat sat", "whole number"),
        ("a b\t1.5", "whole number"),
        ("a b\t-1", "whole number"),
        ("12", "no words"),
        ("a " * 51 + "1", "at most 50"),
        ("a\t" + "9" * 30, "over the limit"),
    ],
)
def test_a_malformed_line_is_named(line, cause):
    with pytest.raises(NgramError, match=f"a.counts, line 3: .*{cause}"):
        load_counts(write("a.counts", f"a\t1\n\n{line}\nb\t1\n"))


@expects("the counts have no")
def test_what_counts_cannot_give_is_refused(emma):
    ngram_lm.count(emma[:300], 2).save("a.counts")
    for keywords, cause in [
        ({"order": 3}, "only up to order 2"),
        ({"order": 2, "smoothing": "learned"}, "needs the text"),
        ({"order": 2, "smoothing": "lidstone"}, "dev="),
        ({"order": 2, "vocab": ["zzz"]}, "no word of"),
    ]:
        with pytest.raises(NgramError, match=cause):
            ngram_lm.train("a.counts", counts=True, **keywords)
    with pytest.raises(NgramError, match="no counts"):
        load_counts(write("empty.counts", "\n"))
    for content, keywords, cause in [
        ("<s>\t5\n</s>\t5\n", {}, "only markers"),
        ("<unk>\t5\n", {"closed_vocabulary": True}, "only markers or <unk>"),
        ("cat\t5\n", {"tokenizer": "chars"}, "no text gives the model's words"),
    ]:
        with pytest.raises(NgramError, match=cause):
            ngram_lm.train([str(write("odd.counts", content))], 1, counts=True, **keywords)
    fitted = load_counts("a.counts").estimate("jelinek-mercer", dev=emma[300:400])
    expected = ngram_lm.train(emma[:300], 2, "jelinek-mercer", dev=emma[300:400])
    assert checksum(fitted) == checksum(expected)


@pytest.mark.parametrize("keywords", [{"order": 2}, {"lowercase": True}, {"bos": False}])
def test_counts_of_different_kinds_are_not_added(keywords):
    with pytest.raises(NgramError):
        ngram_lm.count(["a b c"]) + ngram_lm.count(["a b c"], **keywords)


def test_loaded_counts_take_on_the_text_options_of_the_others():
    lower = ngram_lm.count(["A"], 1, lowercase=True)
    assert (load_counts(write("a.counts", "<s> 1\na 1\n</s> 1\n")) + lower)["A"] == 2
    with pytest.raises(NgramError, match="lower case"):
        load_counts(write("a.counts", "<s> 1\nA 1\n</s> 1\n")) + lower


def test_sums_and_pickles_keep_what_fitting_needs(emma):
    total = sum(ngram_lm.count(part, 2, lowercase=True) for part in (emma[:200], emma[200:400]))
    assert total["THE"] > 0
    copy = pickle.loads(pickle.dumps(total))
    assert copy["THE"] == total["the"]
    expected = ngram_lm.train(emma[:400], 2, "lidstone", lowercase=True)
    assert checksum(copy.estimate("lidstone")) == checksum(expected)


tokens = st.sampled_from(
    ["a", "b", "É", "é", "e\u0301", "A", "<s>", "</s>", "<unk>", "z", "y" * 200]
)


@given(st.lists(st.lists(tokens, min_size=1, max_size=3), min_size=1), st.booleans())
def test_looking_up_gives_the_listed_counts(ngrams, lowercase):
    counts = ngram_lm.count(["a b é a", "É A <unk> b", "a b " + "y" * 200], lowercase=lowercase)
    listed = as_dict(counts)
    for ngram in [*ngrams, *map(list, listed)]:
        folded = [token.lower() if lowercase else token for token in ngram]
        composed = tuple(unicodedata.normalize("NFC", token) for token in folded)
        if "e\u0301" not in ngram:
            assert counts[ngram] == counts[tuple(ngram)] == listed.get(composed, 0)
        if "s>" not in "".join(ngram[1:-1]):
            assert counts[" ".join(ngram)] == counts["  ".join(ngram)] == listed.get(composed, 0)


@pytest.mark.parametrize("ngram", ["", [], "z z z z", ["z"] * 4, ["a b"], [""], [1.5], None])
def test_what_is_no_ngram_is_refused(ngram):
    with pytest.raises(NgramError):
        ngram_lm.count(["a b"])[ngram]


@expects("too low a one", FEW_COUNTS)
def test_the_commands(tiny):
    cli("count", "t.txt", "-n", 2, "-o", "t.counts.xz")
    table = cli("count", "t.counts.xz", "--counts", "-n", 2).stdout
    cli("train", "-", "--counts", "-n", 2, "-o", "m.nglm", stdin=table)
    assert Path("m.nglm").read_bytes() == as_bytes(tiny)
    assert "also an input" in cli("count", "t.txt", "-o", "t.txt", status=1).stderr
