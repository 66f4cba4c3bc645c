import itertools

import pytest
from conftest import FEW_COUNTS, expects, write

import ngram_lm
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.training.counting.word_list import read_word_list


def words_of(content, **options):
    listed = read_word_list(write("words.txt", content), Tokenizer(**options))
    return sorted(listed.spelling.decode().split()[3:])


@expects(FEW_COUNTS)
@pytest.mark.parametrize(
    "content",
    [
        "go\nstop\n",
        "go stop",
        "# commands\n\ngo\nstop\n",
        "<eps>\ngo\nstop\n#0\n",
        "<eps> 0\ngo 1\nstop 2\n#0 3\n",
        "\ufeff<eps>\t0\r\ngo\t1\r\nstop\t2\r\n#0\t3\r\n<s>\t4\r\n</s>\t5\r\n\r\n",
        "ngram\tcount\ngo\t12\nstop\t3\n",
        "     12 go\n      3 stop\n",
        "go G OW\nstop S T AA P\n",
        "go g ow\nstop s t aa p\n",
        "go g o\nstop s t o p\n",
        ";;; # CMUdict\n;;;\ngo  G OW1\nstop  S T AA1 P\nstop(1)  S T AO1 P\n",
        "go G OW1 # a verb\ngo(2) G AH0\nstop S T AA1 P\n",
        "<eps> 1.0 SIL\ngo 1.0 G_B OW1_E\nstop 0.5 S_B T_I AA1_I P_E\nstop 1 S_B T_I P_E\n",
        "go\t0.99\t0.1\t1.0\t1.0\tɡ əw\nstop\t0.99\t0.2\t1.0\t1.0\ts tʰ ɒ p\n",
        "go\t/ˈɡoʊ/\nstop\t/ˈstɑp/\n",
        "go ɡ oʊ\nstop s t ɑ p\n",
        "</s> [] sil\ngo [go] g ow sp\nstop [stop] s t aa p sp\n",
        "go g o |\nstop s t o p |\n",
        "go ▁go\nstop ▁st op\n",
    ],
)
def test_ids_counts_phones_and_comments_are_not_words(content):
    assert words_of(content) == ["go", "stop"]
    model = ngram_lm.train(["go on", "stop"], 2, vocab="words.txt")
    assert list(model.vocabulary)[3:] == ["go", "stop"]


@pytest.mark.parametrize(
    "content",
    [
        "go G OW",
        "the cat sat\na dog ran\n",
        "GO TO BED\nI AM SAM\n",
        "a b\na c\n",
        "1 2\n3 4\n",
        "yes please\nno please\nmaybe please\n",
        "room 1\nroom 2 3\n",
        "new york\nparis\nrome\n",
        "我 爱 你\n他 是 人\n",
        "#\n#1\n##ing\n;\nf(2)\n",
        "one\ttwo\tthree\nfour\tfive\tsix\n",
    ],
)
def test_other_text_gives_all_of_its_tokens(content):
    assert words_of(content) == sorted(set(content.split()))


def test_a_novel_gives_all_of_its_tokens(persuasion):
    assert words_of("\n".join(persuasion)) == sorted({*" ".join(persuasion).split()})


def test_a_lexicon_with_unknown_phones_is_told_by_how_few_they_are():
    spellings = list(itertools.product(["kha", "lo", "mii", "tsu"], repeat=3))
    lexicon = "".join(f"{''.join(parts)} {' '.join(parts)}\n" for parts in spellings)
    assert words_of(lexicon) == sorted(map("".join, spellings))


@expects(FEW_COUNTS)
@pytest.mark.parametrize(
    "words", [["#0", ";;;", "go", "<eps>"], [f"w{i} go" for i in range(60)], ["go 1", "stop 2"]]
)
def test_a_python_sequence_is_taken_as_it_is(words):
    model = ngram_lm.train(["go on"], vocab=words)
    assert {*list(model.vocabulary)[3:]} == {*" ".join(words).split()}
    assert list(ngram_lm.train(["go on"], vocab=model.vocabulary).vocabulary) == [*model.vocabulary]


def test_a_list_with_two_readings_is_refused_until_its_format_is_given():
    phrases = write("words.txt", "".join(f"town{chr(0x100 + i)} road\n" for i in range(60)))
    with pytest.raises(ngram_lm.NgramError, match=r"vocab_format.*words.*first-column"):
        read_word_list(phrases, Tokenizer())
    for form, count in (("words", 1), ("first-column", 0)):
        assert ngram_lm.count(["townĀ road"], vocab=phrases, vocab_format=form)["road"] == count


def test_words_that_look_like_notation_stay():
    assert words_of("# P AW1 N D\ngo G OW1\nstop S T AA1 P\n") == ["#", "go", "stop"]
    assert words_of("<eps> 0\n# 1\n7 2\n!SIL 3\n#0 4\n#1 5\n") == ["!SIL", "#", "7"]
    assert words_of("#SHARP SH AA1 R P\n;SEMI S EH1 M IY0\n") == ["#SHARP", ";SEMI"]
    assert words_of("你好 n i3 h ao3\n世界 sh i4 j ie4\n") == ["世界", "你好"]


@pytest.mark.parametrize(
    "content",
    [
        "<eps> 0\ngo 1\nnew york 2\n",
        "".join(f"w{i} {i}\n" for i in range(20)) + "new york 2\n",
    ],
)
def test_a_table_with_a_broken_line_is_not_read_as_text(content):
    with pytest.raises(ngram_lm.NgramError, match="has the line 'new york 2'"):
        words_of(content)


@pytest.mark.parametrize(("name", "kept"), [("chars", ["a", "茶"]), ("words", ["a", "go", "茶"])])
def test_the_parts_of_a_symbol_do_not_become_words(name, kept):
    with pytest.warns(ngram_lm.NgramWarning, match="such as '<blk>'"):
        assert words_of("<blk> 0\n<unk> 1\na 2\n茶 3\ngo 4\n#0 5\n", name=name) == kept


def test_the_words_are_tokenised_like_the_corpus():
    assert words_of("GO G OW\nSTOP S T AA P\n", lowercase=True) == ["go", "stop"]


@pytest.mark.parametrize(
    ("content", "spelling", "allows_unk"),
    [
        ("go\nstop\n", None, True),
        ("<eps> 0\ngo 1\n", None, False),
        ("go G OW\nstop S T AA P\n", None, False),
        ("<eps> 0\n<unk> 1\ngo 2\n", None, True),
        ("<UNK> SPN\ngo G OW\n", "<UNK>", True),
    ],
)
def test_what_a_list_says_of_the_unknown_word(content, spelling, allows_unk):
    listed = read_word_list(write("words.txt", content), Tokenizer())
    assert (listed.unk_spelling, listed.allows_unk) == (spelling, allows_unk)


@expects(FEW_COUNTS)
def test_a_mapping_gives_its_keys():
    model = ngram_lm.train(["go on"], vocab={"<eps>": 0, "go": 1, "stop": 2})
    assert list(model.vocabulary)[3:] == ["go", "stop"]


@pytest.mark.parametrize(
    ("vocab", "cause"), [(["GO", "STOP"], "upper and lower case"), (["x", "<unk>"], "right file")]
)
def test_a_list_of_which_no_word_occurs_is_refused(vocab, cause):
    with pytest.raises(ngram_lm.NgramError, match=f"no word of the .*{cause}"):
        ngram_lm.train(["go on", "stop <unk>"], vocab=vocab)


def test_a_list_that_misses_most_of_the_corpus_gets_a_warning():
    with pytest.warns(ngram_lm.NgramWarning, match="75% of the corpus"):
        ngram_lm.count(["I go and stop"], vocab=["I", "GO", "AND", "STOP"])


@expects(FEW_COUNTS)
def test_a_table_of_words_may_have_semicolons():
    words = write("v.csv", "word;count\nthe;120\nferry;24\n")
    assert set(list(ngram_lm.train(["the tea"], 1, vocab=words).vocabulary)[3:]) == {"the", "ferry"}


@pytest.mark.parametrize("odd", ["My word list", "tea\t"])
def test_an_odd_line_does_not_make_words_of_a_short_tables_numbers(odd):
    with pytest.raises(ngram_lm.NgramError, match="correct that line"):
        ngram_lm.train(["the tea"], 1, vocab=write("v.tsv", f"{odd}\nthe\t120\nferry\t24\n"))
