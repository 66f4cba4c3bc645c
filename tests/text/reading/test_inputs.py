import bz2
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import FEW_COUNTS, as_bytes, expects, write
from xopen import xopen

import ngram_lm
from ngram_lm import NgramError
from ngram_lm.text.reading.files import read_chunks
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import read


def zstd(data):
    with xopen("packed.zst", "wb", threads=0) as file:
        file.write(data)
    return Path("packed.zst").read_bytes()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstd]
PARTS = [b"one two\n" * 50, b"three\n", b"four five\n" * 50]


def unpacked(content, size=64):
    chunks = list(read_chunks(write("a", content), size))
    assert {len(chunk) for chunk in chunks[:-1]} <= {size}
    return b"".join(chunks)


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("padding", [b"", b"\0" * 4, b"\0" * 70_000], ids=len)
def test_every_stream_is_read(pack, padding):
    assert unpacked(padding.join(map(pack, PARTS)) + padding) == b"".join(PARTS)


@pytest.mark.parametrize("pack", PACKERS)
def test_a_damaged_later_stream_is_an_error(pack):
    first, second, third = map(pack, PARTS)
    for rest in (bytes([second[0] ^ 1]) + second[1:] + third, second[:2], b"plain text\n" * 9):
        with pytest.raises(NgramError, match="cut short or damaged"):
            unpacked(first + rest)


def test_pzstd_puts_a_frame_to_skip_before_each_frame():
    skip = b"\x50\x2a\x4d\x18\x04\0\0\0"
    frames = (skip + len(frame).to_bytes(4, "little") + frame for frame in map(zstd, PARTS))
    assert unpacked(b"".join(frames)) == b"".join(PARTS)


def zipped(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "<x/>")
    return buffer.getvalue()


@pytest.mark.parametrize("options", [{}, {"field": "text"}, {"encoding": "cp1252"}])
@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (zipped("[Content_Types].xml", "xl/workbook.xml"), "Excel workbook"),
        (zipped("a.txt"), "zip archive"),
        (gzip.compress(b"PAR1\x15\x04\xff"), "Parquet file"),
        (b"\x11\0\0\0Darpa Trigram LM\0\xff", r"Sphinx \.DMP"),
        (b"\0\0\0\x11Darpa Trigram LM\0\xff", r"Sphinx \.DMP"),
        (b"\\interpolated\n\\data\\\nngram 1=1\n", "VariKN"),
    ],
    ids=["xlsx", "zip", "parquet", "dmp", "big-endian dmp", "varikn"],
)
def test_other_formats_are_named(content, kind, options):
    with pytest.raises(NgramError, match=kind):
        ngram_lm.train(write("a", content), **options)
    with pytest.raises(NgramError, match=kind):
        ngram_lm.load("a")


@expects(FEW_COUNTS)
@pytest.mark.parametrize("tokenizer", [None, "words"])
@pytest.mark.parametrize(
    "words",
    [
        "วันนี้ อากาศ ดี มาก ฉัน จะ ไป ตลาด",
        "ມື້ນີ້ ອາກາດ ດີ ຫຼາຍ ຂ້ອຍ ຈະ ໄປ ຕະຫຼາດ",
        "ថ្ងៃនេះ អាកាសធាតុ ល្អ ណាស់ ខ្ញុំ ទៅ ផ្សារ",
        "ဒီနေ့ ရာသီဥတု အရမ်း ကောင်း တယ် ဈေး သွား မယ်",
        "床前 明月 光 ， 疑 是 地上 霜 。",
    ],
)
def test_text_without_spaces_is_refused_and_its_words_are_not(words, tokenizer):
    with pytest.raises(NgramError, match='tokenizer="chars"'):
        ngram_lm.train([words.replace(" ", "")], tokenizer=tokenizer)
    assert words.split()[1] in ngram_lm.train([words], tokenizer=tokenizer).vocabulary


def test_zero_width_spaces_do_not_separate_words():
    with pytest.raises(NgramError, match='tokenizer="chars"'):
        ngram_lm.train(["\u200b".join(["ខ្ញុំ", "ទៅ", "ផ្សារ", "ថ្ងៃនេះ"])])


def test_small_files_share_a_passage_and_keep_their_places():
    write("d/a", "a b\rb\r"), write("d/b", ""), write("d/c", "\nc"), write("d/d", "d\n" * 3000)
    write("d/e", "e"), write("d/f", "f")
    first, *_, last = read("d", TextOptions(), size=5000)
    assert (first.text, first.rows) == (b"a b\nb\n\nc\n", [b"a b\r", b"b\r", b"\n", b"c\n"])
    assert (first.lines, first.document_starts) == ([1, 2, 1, 2], [0, 2])
    assert [Path(part.source).name for part in (*first.parts, *last.parts)][-2:] == ["e", "f"]
    for index in range(1000):
        write(f"many/{index}", "a b")
    assert len(list(read("many", TextOptions()))) == 1


@expects(FEW_COUNTS)
@pytest.mark.parametrize(
    "ids", [("utt1", "utt2"), ("1272-128104-0000", "1272-128104-0001"), ("s_01-a", "011c020a")]
)
def test_ids_are_left_out_or_else_refused(tiny, ids):
    with pytest.raises(NgramError, match="start with ids"):
        tiny.evaluate(write("text", "{} a\n{} b".format(*ids)))
    path = write("text", "{} a b\r\n\n{}\ta c\n".format(*ids))
    with pytest.raises(NgramError, match=f"ids, such as '{ids[0]}'; give ids=True"):
        tiny.evaluate(path)
    assert as_bytes(ngram_lm.train(path, 2, ids=True)) == as_bytes(tiny)
    assert tiny.evaluate([f"{ids[0]} a b", [ids[1], "a", "c"]], ids=True) == tiny.evaluate("t.txt")
    assert tiny.evaluate(path, ids=False).oov == 2
    assert list(tiny.filter(path, ids=True, keep=0.3)) == [f"{ids[0]} a b"]
    (passage,) = read(path, TextOptions(ids=True))
    assert (passage.ids, list(passage.document_starts)) == ([ids[0], "", ids[1]], [0, 1, 2])


@expects(FEW_COUNTS)
@pytest.mark.parametrize(
    "text",
    [
        "1 In the beginning\n2 And the earth",
        "1st place\n2nd place",
        "2024-01-31 it rained\n2024-02-01 it snowed",
        "w1 w2 w3\nw2 w3",
        "B12 is a vitamin\nso is C",
        "H2O is water\nCO2 is a gas",
        "COVID-19 is here\nCOVID-19 are here",
        "iARPA funds research",
        "Trie Language Model is its name",
    ],
)
def test_ordinary_first_words_are_taken_for_no_id_or_signature(text):
    assert text.split()[0] in ngram_lm.train(write("a.txt", text)).vocabulary


@expects(FEW_COUNTS)
@pytest.mark.parametrize("kind", [str, object, np.dtypes.StringDType()])
@pytest.mark.parametrize("sentences", [["a b", "a c"], [["a", "b"], ["a", "c"]]])
def test_arrays_as_sentences(tiny, sentences, kind):
    array = np.array(sentences, kind)
    assert as_bytes(ngram_lm.train(array, np.int64(2))) == as_bytes(tiny)
    assert tiny.score_batch(array).tolist() == tiny.score_batch(sentences).tolist()
    assert tiny.score(array[0]) == tiny.score("a b")


@pytest.mark.parametrize("text", [None, 5, np.array("a b"), np.ones(3), np.eye(2), b"a b"])
def test_what_is_no_text_is_refused(tiny, text):
    for call in (ngram_lm.train, tiny.score, tiny.score_batch, tiny.score_documents):
        with pytest.raises(NgramError):
            call(text)


@pytest.mark.parametrize("ids", [["utt1"] * 10, [f"u{number}" for number in range(10)]])
def test_many_lines_show_even_short_or_repeated_ids(tiny, ids):
    with pytest.raises(NgramError, match="start with ids"):
        tiny.evaluate(write("text", "".join(f"{each} a b\n" for each in ids)))


@pytest.mark.parametrize("text", ['[{"text": "a"}]', '{\n "text": "a"\n}'])
def test_a_json_file_is_no_plain_text(text):
    with pytest.raises(NgramError, match="is JSON"):
        ngram_lm.train(write("a.json", text))
