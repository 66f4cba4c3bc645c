"""The HTML pages, built from made-up figures and read back with a parser."""

import math
import re
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import pytest

from ngram_lm.comparing.ranking import HEADINGS, Comparison, Result
from ngram_lm.errors import NgramWarning
from ngram_lm.querying.sentence import TokenScore
from ngram_lm.reports import plots, scores
from ngram_lm.reports.comparison import comparison_page, comparison_table
from ngram_lm.reports.scores import ScorePage

MARKUP = ["<script>alert(1)</script>", "=1+1", '"><img/src=x>', "&amp;", "{{7*7}}", "</s>"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(html.encode().decode())
        self.text = " ".join(" ".join(self.texts).split())
        self.tags = [tag for tag, _ in self.elements]
        self.tokens = [each for _, each in self.elements if "data-figures" in each]

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def result(smoothing, order, perplexity, p_value=0.001, sentences=10):
    return Result(
        sentences=sentences,
        words=90,
        tokens=100,
        oov=4,
        zero_probability=int(math.isinf(perplexity)),
        log10_prob=-100 * math.log10(perplexity),
        entropy=math.log2(perplexity),
        perplexity=perplexity,
        perplexity_excluding_oov=perplexity,
        perplexity_interval=(0.9 * perplexity, 1.1 * perplexity),
        signature="tokenizer:whitespace",
        smoothing=smoothing,
        order=order,
        ngrams=1000 * order,
        bytes=8000 * order,
        seconds=0.1,
        p_value=p_value,
        matched_orders=[96 // order] * order,
    )


def ranked(*results, command="ngram-lm train a.txt", notes=()):
    return Comparison(list(results), command, list(notes))


def token(text="a", bits=1.0, oov=False):
    return TokenScore(text, -bits * math.log10(2), bits, 2, oov)


def scored(*rows, source="a.txt"):
    page = ScorePage("<Model>")
    page.add(source, range(1, len(rows) + 1), list(rows))
    return Page(page.to_html())


WIDE = ranked(
    result("kneser-ney", 4, 100, p_value=1),
    result("kneser-ney", 3, 101, p_value=0.6),
    result("katz", 2, 102, p_value=0.2),
    result("katz", 1, 400),
    result("laplace", 4, 5000),
    result("mle", 4, math.inf),
    notes=["Blocks were held out."],
)


@pytest.fixture(scope="module")
def html():
    return comparison_page(WIDE)


def test_the_page_leads_with_the_advice(html):
    parts = [
        "Use kneser-ney at order 4",
        "katz at order 2 is the smallest",
        "ngram-lm train a.txt",
        "Blocks were held out.",
        "gap to best",
        "infinite: 1 of the 6 models",
        "Close to the best",
        "Which n-gram lengths matched",
    ]
    places = list(map(Page(html).text.index, parts))
    assert places == sorted(places)


def test_every_reference_is_to_one_element_of_the_page(html):
    page = Page(html)
    ids = [each["id"] for _, each in page.elements if "id" in each]
    references = re.findall(r'(?:href="|src="|url\()([^")]*)', html)
    assert page.tags.count("svg") == 3
    assert len(ids) == len(set(ids))
    assert references and set(references) <= {f"#{name}" for name in ids}


def test_the_page_is_repeatable_and_leaves_matplotlib_alone(html):
    settings = matplotlib.rcParams.copy()
    assert comparison_page(WIDE) == html
    assert matplotlib.rcParams.copy() == settings


@pytest.mark.parametrize(
    ("results", "verdict"),
    [
        ([result("katz", 1, 50, 1)], "the only model"),
        ([result("mle", 3, math.inf, 1), result("mle", 2, math.inf, 1)], "No model has a finite"),
        ([result("katz", 2, 50, 1), result("katz", 1, 60)], "Every other model is significantly"),
        ([result("katz", 2, 50, 1), result("katz", 3, 51, 0.5)], "none of those is smaller"),
        ([result("katz", 2, 50, 1, sentences=1), result("katz", 1, 900, 1)], "too few to tell"),
    ],
)
def test_verdicts(results, verdict):
    text = Page(comparison_page(ranked(*results))).text
    assert verdict in text
    assert "the smallest" not in text


def test_the_plots_hold_the_figures():
    lines = plots.perplexity_by_order(WIDE[:4]).axes[0].lines
    assert {line.get_label(): line.get_xydata().tolist() for line in lines} == {
        "kneser-ney": [[3, 101], [4, 100]],
        "katz": [[1, 400], [2, 102]],
    }
    bars = plots.matched_lengths(WIDE[2:4]).axes[0].patches
    assert [(bar.get_y(), bar.get_height()) for bar in bars] == [
        (0, 1),
        (0, 0.5),
        (1, 0),
        (0.5, 0.5),
    ]


@pytest.mark.parametrize("show", [comparison_page, comparison_table])
def test_a_comparison_shows_markup_as_text(show):
    page = Page(show(ranked(WIDE.best, command="train <script>\udcff", notes=MARKUP)))
    assert {"train <script>\\udcff", *MARKUP, *HEADINGS} <= set(page.texts)
    assert not {"script", "img"} & set(page.tags)


def test_the_table_needs_no_matplotlib():
    program = """if True:
        import sys
        from ngram_lm.comparing.ranking import Comparison
        assert "<table>" in Comparison([], "", [])._repr_html_()
        assert "matplotlib" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_tokens_carry_their_shade_and_figures():
    page = scored([token(bits=1), token(bits=5, oov=True)])
    assert [(each["class"], each["data-figures"]) for each in page.tokens] == [
        ("s0", "1.00 bits · p = 0.5 · 2-gram matched"),
        ("s2 oov", "5.00 bits · p = 0.0312 · OOV: scored as any unknown word"),
    ]
    assert page.text.endswith("1 a a 8.0")  # 2 to the mean of 1 and 5 bits.


@pytest.mark.parametrize(("bits", "shade"), [(5000, "s8"), (math.inf, "s9")])
def test_a_perplexity_beyond_floats_is_infinite(bits, shade):
    page = scored([token(bits=bits)])
    assert page.tokens[0]["class"] == shade
    assert page.text.endswith("1 a ∞")


def test_any_token_is_shown_as_text():
    words = [*MARKUP, "床前", "x" * 10_000]
    page = scored([*map(token, words), token("\x1b[0m\u202e")], source="<b>\udcff.txt")
    assert {*words, "\\u001b[0m\\u202e", "<b>\\udcff.txt", "<Model>"} <= set(page.texts)
    assert not {"script", "img", "b", "s"} & set(page.tags)


def test_blank_lines_keep_the_numbering():
    assert scored([token()], [], [token("b")]).text.endswith("1 a 2.0 3 b 2.0")
    assert "no words" in scored([], []).text


def test_a_long_text_is_cut_with_one_warning(monkeypatch):
    monkeypatch.setattr(scores, "MOST_TOKENS", 3)
    page = ScorePage("")
    with pytest.warns(NgramWarning, match="first 3 tokens") as warnings:
        page.add("a.txt", [1, 2], [[token()] * 2, [token("b", 1), token("c", 5)]])
        page.add("b.txt", [1], [[token()]])
    text = Page(page.to_html()).text
    assert page.is_cut and len(warnings) == 1
    assert "only the first 3 tokens" in text and "b.txt" not in text
    assert "2 b 8.0" in text  # The perplexity is still the whole line's.


def test_a_text_that_just_fits_is_not_cut(monkeypatch):
    monkeypatch.setattr(scores, "MOST_TOKENS", 3)
    assert "only the first" not in scored([token()] * 3, []).text
