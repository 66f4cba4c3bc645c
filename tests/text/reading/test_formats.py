"""Files that are not plain text are read as what they are, or refused with the fix."""

import json
import re
from itertools import pairwise

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import FEW_COUNTS, ROOT, expects, write

import ngram_lm
from ngram_lm import NgramError

SENTENCES = ["the ferry leaves .", "it is late .", "we do n't wait ."]
TAGS = ["DT", "NN", "VBZ", "RB", "."]
LFS = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


def ngrams(text, **options):
    return dict(ngram_lm.count(text, 2, **options).most_common())


def conllu():
    def rows(sentence):
        yield f"# text = {sentence}"
        for number, word in enumerate(sentence.split(), 1):
            if word == "do":
                yield "2-3\tdon't" + "\t_" * 8
            yield f"{number}\t{word}\t{word}\tX\t_\t_\t0\troot\t_\t_"
        yield "4.1\tgone" + "\t_" * 8

    return "".join("\n".join(rows(sentence)) + "\n\n" for sentence in SENTENCES)


def vertical(gap):
    pairs = (zip(sentence.split(), TAGS) for sentence in SENTENCES)
    return "\n".join("".join(f"{word}{gap}{tag}\n" for word, tag in each) for each in pairs)


@pytest.mark.parametrize("name", ["a.conllu", "a.txt"])
@pytest.mark.parametrize("saved", [str, str.rstrip, lambda x: "\ufeff" + x.replace("\n", "\r\n")])
def test_conllu_gives_its_sentences(name, saved):
    assert ngrams(write(name, saved(conllu()))) == ngrams(SENTENCES)


def test_filter_keeps_whole_sentences_of_conllu(austen):
    austen.filter(write("a.conllu", conllu()), keep=1).write("b.conllu")
    assert ngrams("b.conllu") == ngrams(SENTENCES)


@pytest.mark.parametrize("gap", ["\t", " "])
def test_vertical_text_is_read_when_it_is_named(gap):
    with pytest.raises(NgramError, match='input_format="vertical"'):
        ngrams(write("a.txt", vertical(gap)))
    assert ngrams("a.txt", input_format="vertical") == ngrams(SENTENCES)


@expects("punctuation is stuck")
@pytest.mark.parametrize("tokenizer", [None, "whitespace", "chars"])
@pytest.mark.parametrize(
    ("name", "content", "fix"),
    [
        ("a.jsonl", '{"text": "the ferry"}\n', "'text' with field="),
        ("a.txt", '{"text": "the ferry"}\n', "'text' with field="),
        ("a.csv", "id,text\n1,the ferry\n", "field="),
        ("a.txt", "4107\tthe ferry leaves\n4108\tit is late\n", "ids=True"),
        ("a.txt", "the 120\nferry 24\n", "counts=True"),
        ("a.txt", "    120 the\n     24 ferry\n", "counts=True"),
        ("a.txt", "1\n00:00:01,000 --> 00:00:02,000\nthe ferry\n", "SRT.*grep"),
        ("a.txt", '<doc id="1" title="Ferry">\nthe ferry\n</doc>\n', "WikiExtractor"),
        ("a.txt", LFS, "git lfs pull"),
        ("a.txt", "julius_bingram_v5 the ferry\n", "Julius"),
        ("a.txt", "A model starts so:\n\\data\\\nngram 1=5\nthe ferry\n", "is a model"),
    ],
)
def test_a_refusal_names_the_fix_and_only_the_format_overrides_it(name, content, fix, tokenizer):
    with pytest.raises(NgramError, match=f'{fix}.*input_format="text"'):
        ngrams(write(name, content), tokenizer=tokenizer)
    found = ngrams(name, tokenizer=tokenizer, input_format="text")
    assert found == ngrams(content.splitlines(), tokenizer=tokenizer)


@pytest.mark.parametrize(
    "text",
    [
        '" ZUT-SKI " THE PROBLEM / RUPERT THE RESEMBLER / By A -- TH -- Y H-PE / CHAPTER I',
        " / ".join(f"Chapter {number}" for number in range(1, 30)),
        "The Poet 40 / Of Flowers 45 / The Regimen 49 / Of Blades 54 / The End 60",
        "Chapter I /  / Chapter II /  / Chapter III",
        "Henry VIII / Louis XIV / George V",
        "THE DOG / A CAT /  / THE END / OF IT",
        "he is 20 / she is 30 / it is 5",
        "a 1 / b 2 / c 3",
        "1 apple / 2 apples / 3 apples",
        " / ".join(f"{number} + 1 = {number + 1}" for number in range(20)),
        " 3 and more /  5 . The end",
        "#\tif A / #\t\tdefine B / #\tendif /  / #\tif C / #\tendif",
        "    int32 a = b; /     int64 c = d;",
    ],
)
def test_ordinary_lines_are_not_taken_for_columns(text):
    lines = text.split(" / ")
    found = ngrams(write("a.txt", "\n".join(lines)), tokenizer="whitespace")
    assert found == ngrams(lines, tokenizer="whitespace")


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("of the 90 / in the 70 / to the 40 / on the 30", "counts=True"),
        ("the,120 / ferry,24", "counts=True"),
        ("1 a b / 2 b c / 3 c d / 4 d e / 5 e f", "ids=True"),
        ("the\tDT / ferry\tNN / leaves\tVBZ", "vertical"),
        ("EU NNP B-ORG / rejects VBZ O / it PRP O /  / Peter NNP B-PER", "vertical"),
        ("<s> / the\tdet\tthe / ferries\tnoun\tferry / </s>", "vertical"),
        ("the / ferry / . /  / it / leaves / .", "vertical"),
    ],
)
def test_a_few_lines_can_show_their_columns(text, fix):
    with pytest.raises(NgramError, match=fix):
        ngrams(write("a.txt", text.replace(" / ", "\n")))


@pytest.mark.parametrize(("content", "what"), [(LFS, "lfs pull"), ("julius_bingram_v5", "Julius")])
def test_what_stands_in_for_a_model_is_named(content, what):
    with pytest.raises(NgramError, match=what):
        ngram_lm.load(write("m.arpa", content))


@pytest.mark.parametrize(("name", "gap"), [("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")])
def test_a_table_with_no_header_has_numbered_columns(name, gap):
    write(name, "".join(f"{i}{gap}en{gap}{text}\n" for i, text in enumerate(SENTENCES, 1)))
    assert ngrams(name, field="3") == ngrams(name, field=3) == ngrams(SENTENCES)
    with pytest.raises(NgramError, match="numbered 1 to 3"):
        ngrams(name, field=4)


def test_the_format_overrides_the_name():
    write("a.jsonl", "".join(f"{text}\n" for text in ["text", *SENTENCES]))
    assert ngrams("a.jsonl", field="text", input_format="csv") == ngrams(SENTENCES)


def test_a_field_may_be_a_path():
    records = [{"doc": {"text": text, "n": 1}} for text in SENTENCES]
    pq.write_table(pa.Table.from_pylist(records), "a.parquet")
    write("a.jsonl", "\n".join(map(json.dumps, records)))
    dotted = [{"doc.text": text} for text in SENTENCES]
    for text in ("a.jsonl", "a.parquet", records, pd.DataFrame(records), dotted):
        assert ngrams(text, field="doc.text") == ngrams(SENTENCES)
        with pytest.raises(NgramError, match=r"'doc\.text'"):
            ngrams(text, field="doc.body")


@pytest.mark.parametrize("header", ["Word", "word"])
def test_a_cell_with_the_name_of_its_column_is_no_header(header):
    words = ["the", "first", "word", "is", "long"]
    write("a.csv", "\n".join([header, *words]))
    write("b.csv", "".join(f"{i or 'id'},{x}\n" for i, x in enumerate([header, *words])))
    for name in ("a.csv", "b.csv"):
        assert ngrams(name, field="word") == ngrams(words)


def test_a_frame_with_a_repeated_column_keeps_its_rows(tiny):
    frame = pd.DataFrame([["a b", 1, 1]] * 100, columns=["text", "id", "id"])
    assert ngram_lm.count(frame, field="text")["a", "b"] == 100
    assert len(list(tiny.filter(frame, field="text", keep=1))) == 100


@pytest.mark.parametrize("column", [pa.array, lambda rows: pa.chunked_array([rows[:1], rows[1:]])])
def test_an_arrow_column_gives_sentences(column):
    assert ngrams(column(SENTENCES)) == ngrams(SENTENCES)
    assert ngrams(column([each.split() for each in SENTENCES])) == ngrams(SENTENCES)


@pytest.mark.parametrize("options", [{}, {"field": "text"}])
def test_a_lazy_frame_is_refused(options):
    class LazyFrame:  # As much of polars' as the reader sees.
        columns = property(lambda self: ["text"])

        def collect(self): ...

    with pytest.raises(NgramError, match=r"LazyFrame.*collect"):
        ngrams(LazyFrame(), **options)


@expects(FEW_COUNTS)
def test_the_habits_of_nltk_are_refused(austen, emma):
    words = " ".join(emma[:20]).split()
    with pytest.raises(NgramError, match="flat list of words"):
        ngram_lm.train(words, 2)
    with pytest.raises(NgramError, match="overlapping n-grams"):
        austen.evaluate(list(pairwise(words)))
    assert "e" in ngram_lm.train(words, 2, tokenizer="chars").vocabulary
    assert "emma" in ngram_lm.train(words, 2, input_format="text").vocabulary


@pytest.mark.parametrize("text", ["วันนี้อากาศ\nดีมาก", "床前明\n月光", "ថ្ងៃនេះ\nល្អ"])
def test_unwrap_puts_no_space_into_a_script_that_has_none(text):
    unwrapped = ngrams(write("a.txt", text), unwrap=True, tokenizer="chars")
    assert unwrapped == ngrams([text.replace("\n", "")], tokenizer="chars")


def test_unwrap_keeps_segmented_words_apart():
    unwrapped = ngrams(write("a.txt", "床前 明月\n光 。"), unwrap=True, tokenizer="whitespace")
    assert "明月 光" in unwrapped


@pytest.mark.parametrize("space", ["\xa0", "\u3000", "\u2009"])
def test_an_id_ends_where_a_word_would(space):
    line = space.join(["utt1", "she", "was", "happy"])
    assert ngrams(write("text", line), ids=True) == ngrams(["she was happy"])


def test_nothing_tells_users_to_install_us_by_name():
    """That name on PyPI is another project's."""
    command = re.compile(r"ngram[-_]lm\[|install\s+(-\S+\s+)*['\"]?ngram[-_]lm\b(?!,)")
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("ngram_lm/**/*.py")]:
        assert not command.search(path.read_text(encoding="utf-8")), path
