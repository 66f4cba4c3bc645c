import re
import unicodedata
from pathlib import Path

import pytest
from conftest import FEW_COUNTS, ROOT, as_bytes, entries, expects, write
from hypothesis import example, given
from hypothesis import strategies as st
from xopen import xopen

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.text.reading import files

CLEAN = "the café is open\n我们 喝 茶\nthe tea is hot\n" * 60
VARIANTS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "stray boms": CLEAN.replace("\n", "\n\ufeff"),
    "no last newline": CLEAN[:-1],
    "blank lines": "\n" + CLEAN.replace("\n", "\n \t\n\u3000\n"),
    "trailing spaces": CLEAN.replace("\n", " \n "),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "markers": "".join(f"<s> {line} </s>\n" for line in CLEAN.splitlines()),
    **{
        ascii(gap): CLEAN.replace(" ", gap) for gap in ["  ", *"\t\v\f\0\x1c\x85\u00a0\u2028\u3000"]
    },
}


def outcome(text, **options):
    model = ngram_lm.train(text, **options)
    evaluation = model.evaluate(text, **options)
    return as_bytes(model), evaluation.signature, evaluation.log10_prob, evaluation.tokens


def tokens(text, **options):
    model = ngram_lm.train(["a"], **options)
    return [x.token for x in model.token_scores(text)][:-1]


@expects(FEW_COUNTS)
@pytest.mark.parametrize("tokenizer", [None, "words", "chars"])
@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it(name, tokenizer):
    clean, variant = write("clean.txt", CLEAN), write("模型/文.txt", VARIANTS[name])
    assert outcome(variant, tokenizer=tokenizer) == outcome(clean, tokenizer=tokenizer)


@expects(FEW_COUNTS)
@pytest.mark.parametrize("suffix", files.COMPRESSION_SUFFIXES)
def test_compression_is_told_by_content(suffix):
    with xopen(f"a{suffix}", "wb", threads=0) as file:
        file.write(CLEAN.encode())
    packed = Path(f"a{suffix}").read_bytes()
    assert outcome(f"a{suffix}") == outcome(write("b", packed)) == outcome(write("c.gz", CLEAN))
    with pytest.raises(NgramError, match=r"cut\.txt.*cut short"):
        ngram_lm.train(write("cut.txt", packed[:-9]))


@expects(FEW_COUNTS)
def test_a_folder_is_its_visible_files_in_order():
    lines = CLEAN.splitlines()
    write("d/a/z.txt", "\n".join(lines[:50])), write("d/b.txt", "\ufeff" + "\n".join(lines[50:]))
    write("d/.hidden", b"\xff"), write("d/.git/x", "junk"), write("d/empty.txt", "")
    assert outcome("d") == outcome([Path("d/a"), Path("d/b.txt")]) == outcome(lines)


@expects(FEW_COUNTS)
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"])
@pytest.mark.parametrize("text", [CLEAN, "\ufeffa b\r\na c"])
def test_encodings_are_named_and_never_guessed(encoding, text):
    path = write("encoded.txt", text.encode(encoding))
    assert outcome(path, encoding=encoding) == outcome(write("clean.txt", text))
    with pytest.raises(NgramError, match=r"encoded\.txt.*encoding="):
        ngram_lm.train(path)


def test_utf16_of_plain_letters_does_not_pass_for_utf8():
    with pytest.raises(NgramError, match="encoding="):
        ngram_lm.train(write("a.txt", "the cat\nsat\n".encode("utf-16-le")))


@given(st.text("ab \r\n", max_size=30), st.integers(1, 5))
def test_lines_survive_any_cut_into_chunks(text, size):
    chunks = [text[i : i + size].encode() for i in range(0, len(text), size)]
    found = b"".join(lines.text for lines in files.whole_lines(chunks, "x"))
    assert found.decode() == "".join(line + "\n" for line in text.splitlines())


tricky = st.text(
    st.one_of(
        st.sampled_from("ae \t\0\x1f\u00a0\u0301\ufeffΣİ"),
        st.characters(codec="utf-8", exclude_characters="<"),
    )
)


@expects(FEW_COUNTS)
@example("İ", True, 1)
@given(tricky, st.booleans(), st.sampled_from([1, 400]))
def test_whitespace_is_nfc_then_str_split(text, lowercase, copies):
    text = " ".join([text] * copies)
    normal = unicodedata.normalize("NFC", text)
    if lowercase:
        normal = unicodedata.normalize("NFC", normal.lower().replace("i\u0307", "i"))
    expected = normal.replace("\0", " ").replace("\ufeff", " ").split()
    assert tokens(text, lowercase=lowercase) == expected


@expects(FEW_COUNTS)
@given(tricky)
def test_exact_splits_at_ascii_white_space_only(text):
    assert tokens(text, tokenizer="exact") == re.findall(r"[^\0\t-\r ]+", text)


@expects(FEW_COUNTS)
def test_chars_and_words():
    assert tokens(" 你 好\u3000 e\u0301! ", tokenizer="chars") == [*"你▁好▁é!"]
    assert tokens("a<unk>b", tokenizer="chars") == ["a", "<unk>", "b"]
    found = tokens("Mr. X can’t. Go!", tokenizer="words", split_sentences=True, lowercase=True)
    assert found == ["mr.", "x", "ca", "n't", ".", "</s>", "go", "!"]


@expects("between their words", FEW_COUNTS)
def test_special_tokens_in_the_text(tiny):
    table = entries(ngram_lm.train(["a <unk> b", "a <s> b </s> c"], 2))
    assert {("a", "<unk>"), ("<unk>", "b"), ("b", "<unk>")} <= set(table)
    assert not {("a", "b"), ("a", "<s>"), ("</s>", "c")} & set(table)
    assert tiny.score("<s> a b </s>") == tiny.score("a b")
    assert tiny.score("a </s> b") == tiny.score("a <unk> b") == tiny.score("a z b")


@expects(FEW_COUNTS)
def test_stored_options_apply_and_can_be_overridden():
    ngram_lm.train(
        ["Go on. Be off."], tokenizer="words", lowercase=True, split_sentences=True, output="m.nglm"
    )
    model = ngram_lm.load("m.nglm")
    assert model.score("Go ON. Be off.") == pytest.approx(
        model.score("go on .") + model.score("be off .")
    )
    assert model.evaluate(["Go ON. Be off."]).sentences == 2
    assert model.evaluate(["Go ON. Be off."], split_sentences=False).sentences == 1
    with pytest.warns(NgramWarning, match='"words", lowercase=True, split_sentences=True'):
        model.save("m.arpa")


@expects(FEW_COUNTS)
def test_unwrap():
    wrapped = write("w.txt", "one two \r\n  three\r\n \r\n床前，\n“明月\n光\nand\n\n\n한국\n말")
    joined = ["one two three", "床前，“明月光 and", "한국 말"]
    assert outcome(wrapped, unwrap=True, tokenizer="chars") == outcome(joined, tokenizer="chars")


@expects("punctuation is stuck", FEW_COUNTS)
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"id": 1, "text": "a, b\\r\\nc\\n"}\r\n\n{"text": "\\"d\\""}'),
        ("a.csv", '\ufeffid,text\r\n1,"a, b\r\nc"\r\n,\r\n2,"""d"""'),
        ("a.CSV", 'id;text\n1;"a, b\nc"\n2;"""d"""\n'),
        ("a.tsv", 'text\tid\n"a, b\nc"\t1\n"""d"""\t2\n'),
    ],
)
def test_fields(name, content):
    assert outcome(write(name, content), field="text") == outcome(["a, b", "c", '"d"'])


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.txt", "", {}, "no words in a.txt"),
        ("a.txt", "\n \n", {"keep_empty_lines": True}, "no words"),
        ("a.txt", b"a\nb \xe9\n", {}, "a.txt, line 2.*encoding="),
        ("a.txt", b"\x81", {"encoding": "gb18030"}, "a.txt is not gb18030"),
        (
            "a.txt",
            "床前明月光，疑是地上霜。\n" + "a few words of plain English too",
            {},
            'tokenizer="chars"',
        ),
        ("a.txt", "これは日本語の文章です。\n", {}, 'tokenizer="chars"'),
        ("a.txt", '{"id": 1, "text": "a"}\n', {}, "'id', 'text' with field="),
        ("a.csv", "id,text\n", {}, "field="),
        ("a.txt", "\\data\\\nngram 1=2\n", {"tokenizer": "exact"}, "`mix`.*`convert`"),
        ("a.txt", '{"text": "a"}\n{"body": "b"}\n', {"field": "text"}, "line 2.*'body'"),
        ("a.txt", '{"text": "a"}\n\n{"text": "b\n', {"field": "text"}, "line 3: not a JSON"),
        ("a.txt", '{"text": 7}\n', {"field": "text"}, "line 1: .* 7, which is not text"),
        ("a.txt", "[1]\n", {"field": "text"}, "line 1.*JSON object"),
        ("a.csv", "id,body\n1,a\n", {"field": "text"}, "'id', 'body'"),
        ("a.csv", "id,text\n1,a\n2,b,c\n", {"field": "text"}, "line 3: .*this row has 3"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', {"field": "text"}, "line 2: a malformed"),
        pytest.param("a.txt", "x" * (2**20 + 1), {}, "token's length.*limit", id="long token"),
    ],
)
def test_refusals_name_the_fix(name, content, options, message):
    with pytest.raises(NgramError, match=message):
        ngram_lm.train(write(name, content), **options)


@expects(FEW_COUNTS)
def test_naming_a_tokenizer_overrides_a_refusal():
    assert "床前明月光" in ngram_lm.train(["床前明月光"], tokenizer="whitespace").vocabulary
    assert "中华人民共和国" in ngram_lm.train(["中华人民共和国 成立 了"]).vocabulary


def test_a_line_past_the_limit_is_refused_without_reading_it_all(monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 1000)
    with pytest.raises(NgramError, match=r"line 1: .* limit of 1,000"):
        next(files.whole_lines(iter(lambda: b"a " * 100, None), "x"))


@expects(FEW_COUNTS)
def test_long_tokens_and_lines_work():
    url = "https://example.com/" + "x" * 10_000
    model = ngram_lm.train(write("a.txt", f"{url}a {url}b " + "a b " * 600_000), output="m.arpa")
    assert list(ngram_lm.load("m.arpa").vocabulary)[3:] == ["a", "b", f"{url}a", f"{url}b"]
    assert model.evaluate("a.txt").words == 1_200_002


def test_warnings_name_the_likely_cause(tiny):
    with pytest.warns(NgramWarning, match='tokenizer="words"'):
        ngram_lm.train(ROOT / "corpora/persuasion.txt")
    with pytest.warns(NgramWarning, match="50% of the words.*lowercase=True"):
        tiny.evaluate(["A B"])


@expects(FEW_COUNTS)
def test_python_inputs(tiny, monkeypatch):
    from nltk.corpus.reader import PlaintextCorpusReader
    from nltk.tokenize import LineTokenizer

    monkeypatch.setattr("nltk.data.path", [str(Path.cwd())])
    reader = PlaintextCorpusReader(str(Path.cwd()), r"t\.txt", sent_tokenizer=LineTokenizer())
    generator = (line for line in ["a b", ("a", "c")])
    for corpus in (reader, reader.sents(), generator, ["a\nb", "", ["a", "c"]]):
        assert as_bytes(ngram_lm.train(corpus, 2)) == as_bytes(tiny)
    with pytest.raises(NgramError, match=r"no words.*generator"):
        ngram_lm.train(generator)


@pytest.mark.parametrize(
    "corpus",
    [
        ["t.txt"],
        [["a", ""]],
        [["a b"]],
        [["a\n"]],
        [[1.5]],
        [b"a"],
        [None],
        ["\udc80"],
        "missing.txt",
        "t.nglm",
    ],
)
def test_bad_python_inputs(corpus, tiny):
    with pytest.raises(NgramError):
        ngram_lm.train(corpus)


@expects(FEW_COUNTS)
def test_arpa_gets_exact_if_whitespace_would_alter_a_word():
    ngram_lm.train([["10\u00a0000", "e\u0301"]], output="m.arpa")
    assert ngram_lm.load("m.arpa").evaluate(["10\u00a0000 e\u0301"]).oov == 0
