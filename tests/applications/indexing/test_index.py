"""Every answer of an index against a scan of the documents."""

import json
import pickle
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from conftest import cli, expects, write
from hypothesis import given, settings
from hypothesis import strategies as st
from subword_files import METASPACE, tokenizer_json

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.applications.indexing import building
from ngram_lm.applications.indexing.index_file import IndexFile
from ngram_lm.storage import loading, nglm
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

FERRY = "the ferry leaves at noon\n\nthe ferry is late\nat noon the ferry leaves again\n"

runs = st.tuples(st.lists(st.sampled_from(["a", "b", "c", "<unk>"]), max_size=6), st.integers(1, 9))
documents = st.lists(runs, max_size=3).map(lambda x: [w for run, n in x for w in run * n])
corpora = st.lists(documents, min_size=1, max_size=14).filter(any)


def indexed(corpus, shard_size=building.LARGEST_SHARD, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(building, "LARGEST_SHARD", shard_size)
        return ngram_lm.index(corpus, **options)


def scan(corpus, phrase):
    """The line of each occurrence, and its follower."""
    framed = [(line, ["<s>", *words, "</s>"]) for line, words in enumerate(corpus, 1) if words]
    return [
        (line, "".join(words[i + len(phrase) : i + len(phrase) + 1]))
        for line, words in framed
        for i in range(len(words))
        if words[i : i + len(phrase)] == phrase
    ]


def longest_ending_at(spaced, words, end):
    length = 0
    while length < end and f" {' '.join(words[end - length - 1 : end])} " in spaced:
        length += 1
    return length


@given(corpora, st.sampled_from([4, 30, 1000]))
def test_phrases_agree_with_a_scan(corpus, shard_size):
    index, draw = indexed(corpus, shard_size, input_format="text"), random.Random(0)
    stream = [word for words in corpus for word in ["<s>", *words, "</s>"] if words]
    for _ in range(25):
        start = draw.randrange(len(stream))
        phrase = stream[start : start + draw.choice([1, 2, 3, 5, 40])]
        if draw.random() < 0.3:
            phrase[draw.randrange(len(phrase))] = draw.choice(["a", "b", "zorblax"])
        if phrase == ["</s>"]:
            continue
        found = scan(corpus, phrase)
        assert index.count(phrase) == index.count(" ".join(phrase)) == len(found), phrase
        followers = Counter(word for _, word in found if word)
        assert dict(index.followers(phrase, k=9)) == followers
        assert [n for _, n in index.followers(phrase, k=2)] == sorted(followers.values())[::-1][:2]
        assert [each.line for each in index.find(phrase, k=4)] == [line for line, _ in found[:4]]


@settings(max_examples=2 * settings().max_examples)
@given(corpora, st.lists(documents, max_size=4), st.sampled_from([4, 30, 1000]), st.integers(1, 9))
def test_overlap_agrees_with_a_scan(corpus, texts, shard_size, min_length):
    texts = [*texts, [*corpus[0], *corpus[-1]], [*corpus[-1], "zorblax", *corpus[0][1:]]]
    index = indexed(corpus, shard_size, input_format="text")
    rows, tokens = index.overlap(texts, min_length), index.overlap(texts, tokens=True)
    spaced, expected = "|".join(f" {' '.join(words)} " for words in corpus), []
    for row, words in enumerate(texts):
        lengths = [longest_ending_at(spaced, words, end) for end in range(len(words) + 1)]
        covered = {i for e, n in enumerate(lengths) if n >= min_length for i in range(e - n, e)}
        longest, end = max(lengths), lengths.index(max(lengths))
        assert (rows["tokens"][row], rows["longest_match"][row]) == (len(words), longest)
        assert rows["covered"][row] == len(covered) / max(len(words), 1)
        sources = dict(scan(corpus, words[end - longest : end])) if longest else [0]
        assert rows["source_line"][row] in sources
        for i, word in enumerate(words):
            followers = [x for _, x in scan(corpus, words[i - lengths[i] : i]) if x != "<s>"]
            expected.append(
                (row + 1, i + 1, word, lengths[i] + 1, followers.count(word), len(followers))
            )
    assert list(zip(*(column.tolist() for column in tokens.values()))) == expected


def test_counts_are_those_of_count(emma):
    index, counts = indexed(emma, 30_000), ngram_lm.count(emma, 4)
    assert len(index.file.shards.sizes) > 3
    for order in range(1, 5):
        listed = counts.most_common(order)
        for ngram, count in listed[:100] + listed[100::300]:
            assert index.count(ngram) == count, ngram
    after = [(x.split()[1], n) for x, n in counts.most_common(2) if x.startswith("the ")]
    assert index.followers("the", k=10**6) == after


def test_a_vocabulary_beyond_16_bits():
    words = [f"w{i}" for i in range(70_000)]
    index = ngram_lm.index([words, words[::-1]])
    assert [index.count(words[-300:]), index.count("w69999"), index.count("w1 w3")] == [1, 2, 0]


def test_repeats_take_linear_work():
    """Comparing each suffix or each match to its end would take hours."""
    size = 300_000
    index = ngram_lm.index(["a " * size, "b c " * size])
    found = index.overlap(["a " * 2 * size, "b c " * 2 * size])
    assert found["longest_match"].tolist() == [size, 2 * size]
    assert index.count(["a"] * 1000) == size - 999


def test_documents_keep_their_files_and_lines():
    write("c/a.txt", FERRY), write("c/b.txt", "\n"), write("c/c.txt", "\nthe ferry leaves\n")
    index = ngram_lm.index("c", output="c.ngix")
    a, c = str(Path("c/a.txt")), str(Path("c/c.txt"))
    assert index.find("ferry leaves") == [
        (a, 1, "the ferry leaves at noon"),
        (a, 4, "at noon the ferry leaves again"),
        (c, 2, "the ferry leaves"),
    ]
    assert repr(index) == "<CorpusIndex: 18 tokens in 4 document(s)>"
    assert index.count("late at") == 0
    found = index.overlap(["so the ferry is late", "", "zorblax"], min_length=3)
    assert {name: column.tolist() for name, column in found.items()} == {
        "line": [1, 2, 3],
        "tokens": [5, 0, 1],
        "longest_match": [4, 0, 0],
        "covered": [0.8, 0, 0],
        "source_file": [a, None, None],
        "source_line": [3, 0, 0],
    }
    assert index.overlap([])["covered"].shape == (0,)


def test_a_paragraph_is_found_at_its_first_line():
    index = ngram_lm.index(write("a.txt", "x\ny\n\n\nthe\nferry\nleaves\n\nz"), unwrap=True)
    assert [index.find(x)[0].line for x in ("y", "ferry leaves", "z")] == [1, 5, 9]


def test_python_documents_are_numbered_across_passages():
    index = ngram_lm.index(f"line {i}" * (i % 2) for i in range(1, 20_000))
    assert index.find("line 19999") == [(None, 19_999, "line 19999")]


def test_a_match_crosses_the_sentences_of_a_record_and_the_text_options_are_stored():
    records = [{"text": "It rained. The ferry\nwas late."}, {"text": "We left."}]
    write("a.jsonl", "".join(json.dumps(each) + "\n" for each in records))
    options = {"tokenizer": "words", "lowercase": True, "split_sentences": True}
    ngram_lm.index("a.jsonl", output="a.ngix", field="text", **options)
    index = ngram_lm.load_index("a.ngix")
    assert [index.count(x) for x in ("RAINED. The ferry was", "late. We")] == [1, 0]
    assert index.overlap("a.jsonl", 4, field="text")["covered"].tolist() == [1, 0]


def test_subwords_match_across_a_line_break_however_the_text_is_given(emma):
    pieces, text = write("t.json", tokenizer_json(pre_tokenizer=METASPACE)), "\n".join(emma[5:8])
    for corpus, options in ([text], {}), ([{"text": text}], {"field": "text"}):
        index = ngram_lm.index(corpus, tokenizer=pieces, **options)
        found = index.overlap([text])
        assert found["longest_match"] == found["tokens"] > 20
        assert index.count(text) == 1


def test_numbers_are_words_and_the_eos_token_ends_a_document():
    stream = np.array([5, 7, 9, 0, 5, 7, 0, 9, 9, 5, 7, 0])
    for corpus, lines in (stream, [1, 2, 3]), (stream.reshape(1, -1), [1, 1, 1]):
        index = ngram_lm.index(corpus, eos_token=0)
        assert [index.count(x) for x in ([5, 7], stream[:2], "5 7", [9, 5, 7], [7, 0])] == [
            3,
            3,
            3,
            1,
            2,
        ]
        assert [index.count(x) for x in ([0, 5], [5, 0, 7])] == [2, 0]
        assert [each.line for each in index.find([5, 7])] == lines
        assert index.overlap(stream[:7])["longest_match"].tolist() == [3, 2]


def test_ids_give_the_index_of_their_text(emma):
    pieces = write("t.json", tokenizer_json(pre_tokenizer=METASPACE))
    encoder = Tokenizer.named(pieces).subwords
    rows = [list(map(encoder.id_of, each)) for each in encoder.encode(emma[:50])]
    index, twin = (ngram_lm.index(x, tokenizer=pieces) for x in (emma[:50], rows))
    assert index.file.checksum == twin.file.checksum
    assert index.count(rows[7][:2]) == index.count(encoder.encode(emma[7:8])[0][:2]) > 0
    assert index.overlap(rows[7:9], 2)["covered"].tolist() == [1, 1]
    unused = set(range(len(encoder.pieces_by_id))).difference(*rows)
    assert [index.count([x]) for x in sorted(unused)[-3:]] == [0, 0, 0]
    with pytest.raises(NgramError, match="has no id 99999"):
        index.count([99_999])


@expects("cannot be kept")
def test_any_memory_and_threads_give_the_same_bytes(emma):
    write("c/a.txt", "\n\n".join(emma[:2000])), write("c/b.txt", "\n".join(emma[2000:]))
    indexed("c", 30_000, output="a.ngix", threads=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(building, "BYTES_A_TOKEN", 500)  # So that it spills.
        indexed("c", 30_000, output="b.ngix", threads=3, memory="1M")
        spilled = indexed("c", 30_000, memory="1M")
    assert Path("a.ngix").read_bytes() == Path("b.ngix").read_bytes()
    assert spilled.file.container.data.tobytes() == Path("a.ngix").read_bytes()


def test_a_cluster_gives_the_same_bytes(emma):
    distributed = pytest.importorskip("distributed")
    write("c/a.txt", "\n\n".join(emma[:500])), write("c/b.txt", "\n".join(emma[500:1500]))
    indexed("c", 9000, output="a.ngix")
    with distributed.Client(processes=False, n_workers=2, dashboard_address=None) as client:
        indexed("c", 9000, output="b.ngix", scheduler=client)
    assert Path("a.ngix").read_bytes() == Path("b.ngix").read_bytes()


def test_a_shard_that_outgrows_the_memory_is_told():
    with pytest.warns(NgramWarning) as caught:
        ngram_lm.index(["a b " * 400_000], memory="1M")
    assert "sorting a shard of 800,002 tokens" in str(caught[-1].message)


def test_pickles_as_its_path_or_its_bytes():
    saved = ngram_lm.index(write("a.txt", FERRY), output="a.ngix")
    assert saved.count("the ferry") == 3
    for index in saved, ngram_lm.index("a.txt"):
        assert pickle.loads(pickle.dumps(index)).count("the ferry") == 3
    pickled = pickle.dumps(saved)
    ngram_lm.index(["other text"], output="a.ngix")
    with pytest.raises(NgramError, match="has changed"):
        pickle.loads(pickled)


def test_a_mapped_index_that_is_overwritten_is_an_error(monkeypatch):
    monkeypatch.setattr(loading, "LARGEST_COPIED", 0)
    index = ngram_lm.index(write("a.txt", FERRY), output="a.ngix")
    with open("a.ngix", "ab") as file:
        file.write(b"more")
    for ask in index.find, index.followers, index.overlap:
        with pytest.raises(NgramError, match="overwritten"):
            ask(["ferry"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ngram_lm.index("a.txt", output="a.txt"), "ends in .ngix"),
        (lambda: ngram_lm.index(["", " "]), "no words"),
        (lambda: ngram_lm.load_index("a.txt"), "a.txt is not an index"),
        (lambda: ngram_lm.load("a.ngix"), "not a model: it is an index"),
        (lambda: ngram_lm.train("a.ngix"), "a.ngix is an index"),
        (lambda: ngram_lm.load_index("a.ngix").count(" "), "no tokens"),
        (lambda: ngram_lm.load_index("a.ngix").count([["a"]]), "a sentence must be"),
        (lambda: ngram_lm.load_index("a.ngix").find("the", k=-1), "at least 0"),
        (lambda: ngram_lm.load_index("a.ngix").overlap(["a"], 0), "min_length"),
        (lambda: ngram_lm.load_index("a.ngix").overlap(["a"], tokenizer="chars"), "no text gives"),
    ],
)
def test_refusals(call, message):
    ngram_lm.index(write("a.txt", FERRY), output="a.ngix")
    with pytest.raises(NgramError, match=message):
        call()


def ask_everything(index, texts):
    for text in texts:
        words = text.split()
        for phrase in words[:1], words[:2], words:
            index.count(phrase), index.followers(phrase), index.find(phrase)
    index.overlap(texts), index.overlap(texts, tokens=True)


def test_damage_is_found_and_does_no_harm_unchecked(emma, examples):
    indexed(emma[:60] * 3, 1500, output="a.ngix")
    good, draw = np.fromfile("a.ngix", np.uint8), np.random.default_rng(0)
    columns = int(ngram_lm.load_index("a.ngix").file.shards.tokens[0]) // 8
    for i in range(examples):
        data = good.copy()
        start = draw.integers(columns if i % 4 else 0, len(data))
        part = data[start : start + draw.choice([1, 50, 100_000])]
        part[:] = draw.choice([~part, part * 0 + 255, draw.integers(0, 256, len(part))])
        data[start] = ~good[start]
        write("b.ngix", data[: None if i % 10 else start].tobytes())
        with pytest.raises(NgramError, match=r"damaged|cut short|not an index|version"):
            ngram_lm.load_index("b.ngix")
        try:
            index = ngram_lm.load_index("b.ngix", verify=False)
        except NgramError:
            continue
        ask_everything(index, emma[10:14])


@pytest.mark.parametrize("value", [None, -1, 0, 1, 2**40, 1.5, "x", [], [1], [[1, 2]], {}])
def test_a_header_that_makes_no_sense_is_refused(value):
    container = ngram_lm.index(FERRY.splitlines()).file.container
    header, body = container.header, container.data[4 * container.header_cells :]
    changes = [{name: value} for name in ("layout", "dimensions", "files", "tokenizer")]
    for name in set(header["dimensions"]) - {"line_bits"}:
        changes.append({"dimensions": header["dimensions"] | {name: value}})
    for change in changes:
        start = nglm._encode(container.data[:8].tobytes(), header | change).view(np.uint8)
        with pytest.raises(NgramError):
            IndexFile(np.concatenate([start, body]))


def test_the_commands():
    write("a.txt", FERRY + "<b>x</b> at noon\n")
    write("t.txt", "u1 so the ferry leaves at noon the ferry is late\nu2 no\nu3 <b>x</b> at noon\n")
    cli("index", "a.txt", "-o", "a.ngix")
    assert cli("search", "a.ngix", "the ferry", "-k", 1).stdout.splitlines() == [
        "kind\tcount\tfile\tline\ttext",
        "phrase\t3\t\t\tthe ferry",
        "follower\t2\t\t\tleaves",
        "occurrence\t\ta.txt\t1\tthe ferry leaves at noon",
    ]
    options = "--ids", "--min-length", 3, "--report", "r.html"
    assert cli("overlap", "a.ngix", "t.txt", *options).stdout.splitlines() == [
        "line\tid\ttokens\tlongest_match\tcovered\tsource_file\tsource_line",
        "1\tu1\t10\t5\t0.900000\ta.txt\t1",
        "2\tu2\t1\t0\t0.000000\t\t0",
        "3\tu3\t3\t3\t1.000000\ta.txt\t5",
    ]
    page = Path("r.html").read_text(encoding="utf-8")
    assert "<mark>the ferry leaves at noon</mark> <small>5 tokens: a.txt, line 1<" in page
    assert "<mark>the ferry is late</mark> <small>4 tokens: a.txt, line 3<" in page
    assert "<mark>&lt;b&gt;x&lt;/b&gt; at noon</mark>" in page
    assert page.count("<mark>") == 3
    cli("overlap", "a.ngix", "--tokens", "-o", "t.jsonl", stdin="ferry is\n")
    last = json.loads(Path("t.jsonl").read_text().splitlines()[-1])
    assert list(last.items()) == [
        *[("line", 1), ("position", 2), ("token", "is")],
        *[("order", 2), ("count", 1), ("context_count", 3)],
    ]
