import csv
import io

import pytest
from conftest import FEW_COUNTS, expects, write
from hypothesis import given
from hypothesis import strategies as st

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import read


def passages(name, content, field="text", **options):
    return list(read(write(name, content), TextOptions(field=field, **options)))


def texts(*arguments, **options):
    rows = b"".join(passage.text for passage in passages(*arguments, **options))
    return rows.decode().split("\n")[:-1]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ('1\t"I was there\n2\tsecond\n3\tand I left"', ['"I was there', "second", 'and I left"']),
        ('1\t"I was\n\n2\tthere"', ['"I was', 'there"']),
        ('1\t"Late?" she asked.\n2\t5" long', ['"Late?" she asked.', '5" long']),
        ('1\t"a\nb\tc\nd"', ["a\rb\tc\rd"]),
        ('1\t"never closed', ['"never closed']),
        ('1\t"""Late?"" she asked."\n2\t"a\nb"\n3\t"c\td"', ['"Late?" she asked.', "a\rb", "c\td"]),
    ],
)
def test_a_tsv_is_read_whether_or_not_it_is_quoted(rows, expected):
    assert texts("a.tsv", f"id\ttext\n{rows}\n") == expected


@given(
    st.lists(st.tuples(*[st.text('ab", \n', max_size=6)] * 2), max_size=5), st.sampled_from(",;\t")
)
def test_whatever_a_spreadsheet_writes_is_read_back(rows, delimiter):
    sheet = io.StringIO()
    csv.writer(sheet, delimiter=delimiter).writerows(
        [("note", "id", "text"), *((note, "1", text) for note, text in rows)]
    )
    found = texts("a.tsv" if delimiter == "\t" else "a.csv", sheet.getvalue())
    assert found == [text.replace("\n", "\r") for _, text in rows]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "head",
    [
        "ID,Text",
        " id , text ",
        '"id", "text"',
        "id,text,,",
        "Survey of 2024\nid,text",
        "Text\nid,text",
        "Survey,\n,\nid,text",
        "made by,me,today\n\nid,text",
        "# columns: id,text\n# more\nid,text",
        "sep=,\nid,text",
        '"the\nid",text',
        "#,text",
    ],
)
def test_a_header_as_people_save_it(head, delimiter):
    content = f"{head}\n1,a b\n2,text\n".replace(",", delimiter)
    (passage,) = passages("a.tsv" if delimiter == "\t" else "a.csv", content)
    assert passage.text == b"a b\ntext\n"
    assert list(passage.lines) == [head.count("\n") + 2, head.count("\n") + 3]
    assert [list(row.values()) for row in passage.other_fields()] == [["1"], ["2"]]
    assert passage.header.lower().count(b"text") == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("kind,body\ntext,a\nimage,b\n", "line 1: there is no field 'text'.*'kind', 'body'"),
        (",kind\n0,text\n", "there is no field 'text'"),
        ("Text,TEXT\na,b\n", "several columns"),
        ("id,text\n1,a\n2\n", "line 3: .*this row has 1.*skip_bad_records=True"),
    ],
)
def test_an_unclear_table_is_refused(content, message):
    with pytest.raises(NgramError, match=message):
        texts("a.csv", content)


def test_headings_over_the_header_and_a_tsv_with_commas():
    assert texts("a.tsv", "Details,,Values\nid,text,score\n1,a,2\n") == ["a"]


def test_an_exact_name_wins_and_no_column_is_lost():
    (passage,) = passages("a.csv", "Text,text,n,n\na,b,1,2\n")
    assert (passage.text, passage.other_fields()) == (b"b\n", [{"Text": "a", "n": "1", "n.1": "2"}])


def test_bad_rows_are_skipped_without_their_neighbours():
    with pytest.warns(NgramWarning, match=r"skipped 2 bad records.*a\.csv, line 3"):
        found = texts("a.csv", 'id,text\n1,a\n2,"cut\n3,b\n4\n5,"c"\n', skip_bad_records=True)
    assert found == ["a", "b", "c"]


def test_the_hosts_limit_on_a_cell_is_neither_used_nor_changed():
    before = csv.field_size_limit(10)
    try:
        assert texts("a.csv", f"text\n{'a ' * 100_000}\n") == ["a " * 100_000]
        assert csv.field_size_limit() == 10
    finally:
        csv.field_size_limit(before)


@expects(FEW_COUNTS)
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "the cat\t12\na dog\t3\n", "counts=True"),
        ("a.txt", "ngram\tcount\na b\t2\n", "counts=True"),
        ("a.txt", "ngram,count\r\na b,2\r\n", "counts=True"),
        ("a.TSV", "id\ttext\n1\ta\n", "field=NAME"),
    ],
)
def test_counts_and_tables_are_no_corpus(name, content, message):
    with pytest.raises(NgramError, match=message):
        ngram_lm.train(write(name, content))
    assert "a" in ngram_lm.train(name, input_format="text").vocabulary


@expects(FEW_COUNTS)
def test_a_title_may_have_commas_but_no_row_of_data_is_the_header():
    titled = write("a.csv", "Survey, May 2020, final\nid,text\n1,a\n")
    assert list(ngram_lm.train(titled, field="text").vocabulary)[3:] == ["a"]
    for table in ("id,kind\n1,text\n2,a\n", "id, kind\n1, text\n2, a\n"):
        with pytest.raises(NgramError, match="no field 'text'"):
            ngram_lm.train(write("a.csv", table), field="text")
