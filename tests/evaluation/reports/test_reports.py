"""The HTML pages, read back with a parser."""

import math
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import matplotlib
import pytest
from conftest import FEW_COUNTS, expects

import ngram_lm
from ngram_lm.errors import NgramWarning
from ngram_lm.evaluation.comparing.ranking import Comparison
from ngram_lm.evaluation.comparing.result import Result
from ngram_lm.evaluation.explaining import page as score_page
from ngram_lm.evaluation.reports import plots
from ngram_lm.scoring.scorer import scorer_for
from ngram_lm.text.reading.passage import Passage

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


def result(smoothing, order, perplexity, p_value=0.001):
    return Result(
        sentences=40,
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
        bytes=400,
        bits_per_byte=math.log2(perplexity) / 4,
        ignored=(),
        unit="word",
        smoothing=smoothing,
        order=order,
        ngrams=1000 * order,
        model_bytes=8000 * order,
        seconds=0.1,
        p_value=p_value,
        matched_orders=[96 // order] * order,
    )


def ranked(*results, command="ngram-lm train a.txt", notes=()):
    return Comparison(list(results), command, list(notes))


def page_of(model, *texts, source="a.txt", **options):
    scorer = scorer_for(model.storage, **options)
    page = score_page.ScorePage("<Model>", scorer)
    for text in texts:
        passage = Passage(text.encode(), [], source, range(1, text.count("\n") + 1))
        page.add(passage, scorer(passage))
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
    return WIDE.to_html()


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
    assert WIDE.to_html() == html
    assert matplotlib.rcParams.copy() == settings


@pytest.mark.parametrize(
    ("results", "verdict"),
    [
        ([result("katz", 1, 50, 1)], "the only model"),
        ([result("mle", 3, math.inf, 1), result("mle", 2, math.inf, 1)], "No model has a finite"),
        ([result("katz", 2, 50, 1), result("katz", 1, 60)], "Every other model is significantly"),
        ([result("katz", 2, 50, 1), result("katz", 3, 51, 0.5)], "none of those is smaller"),
        ([result("katz", 2, 50, None), result("katz", 1, 900, None)], "too short to tell"),
    ],
)
def test_verdicts(results, verdict):
    text = Page(ranked(*results).to_html()).text
    assert verdict in text
    assert "the smallest" not in text


@pytest.fixture
def figures(monkeypatch):
    """The plots of the pages that a test makes, by name."""
    drawn = {}
    monkeypatch.setattr(plots, "inline_svg", lambda axes, name: drawn.update({name: axes}))
    return drawn


def curves(axes):
    return {line.get_label(): line.get_xydata().tolist() for line in axes.lines}


def test_the_plots_hold_the_figures(figures):
    ranked(*WIDE[:4]).to_html()
    assert curves(figures["overview"]) == {
        "kneser-ney": [[3, 101], [4, 100]],
        "katz": [[1, 400], [2, 102]],
    }
    bars = plots.matched_lengths({1: [96], 2: [48, 48]}).patches
    heights = [(bar.get_y(), bar.get_height()) for bar in bars]
    assert heights == [(0, 1), (0, 0.5), (1, 0), (0.5, 0.5)]


def test_a_method_has_one_colour_in_all_plots(figures):
    found = [("katz", 3, 50), ("katz", 2, 55), ("mle", 2, 60), ("laplace", 3, 400)]
    results = [replace(result(x, n, y / size), size=size) for size in (1, 0.5) for x, n, y in found]
    ranked(*results).to_html()
    lines = [line for name in ("learning", "overview", "close_up") for line in figures[name].lines]
    pairs = {(line.get_label().split(",")[0], line.get_color()) for line in lines}
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) == 3
    assert len({line.get_linestyle() for line in figures["learning"].lines[:2]}) == 2


@pytest.mark.parametrize(
    ("suffix", "start"), [(".png", b"\x89PNG"), (".svg", b"<?xml"), (".pdf", b"%PDF")]
)
def test_the_plots_as_a_picture(tiny, suffix, start):
    ngram_lm.compare(models={"$\\x$": tiny}, test=["a b"], report=f"a{suffix.upper()}")
    assert Path(f"a{suffix.upper()}").read_bytes().startswith(start)


def test_a_picture_has_all_the_plots_of_the_page():
    svg = WIDE.as_file(".svg").decode()
    assert all(x in svg for x in ("Perplexity by order", "Close to the best", "lengths matched"))


def test_sizes_give_a_learning_curve(figures):
    found = [(2, 1, 50), (1, 1, 70), (2, 0.1, 80), (1, 0.1, 90)]
    results = [replace(result("katz", order, y), size=size) for order, size, y in found]
    assert "Learning curve" in ranked(*results).to_html()
    assert curves(figures["learning"]) == {
        "katz, 2-gram": [[0.1, 80], [1, 50]],
        "katz, 1-gram": [[0.1, 90], [1, 70]],
    }
    assert curves(figures["overview"]) == {"katz": [[1, 70], [2, 50]]}


@expects(FEW_COUNTS)
def test_a_character_model_is_not_said_to_have_words(figures):
    page = Page(ranked(replace(WIDE.best, unit="character")).to_html())
    assert "(OOV) characters" in page.text and "word" not in page.text
    assert figures["overview"].get_ylabel() == "perplexity without OOV characters"
    text = page_of(ngram_lm.train(["床前"], tokenizer="chars"), "床上\n").text
    assert "any unknown character" in text and "word" not in text


@pytest.mark.parametrize("show", [Comparison.to_html, Comparison._repr_html_])
def test_a_comparison_shows_markup_as_text(show, figures):
    methods = Page(show(ranked(WIDE.best, command="train '<script> \udcff'", notes=MARKUP)))
    # Each argument is an element of its own, inside which no line may break.
    assert {"train", "'<script> \\udcff'", *MARKUP} <= set(methods.texts)
    assert methods.elements.count(("span", {"style": "white-space: pre"})) == 2
    models = Page(show(ranked(*(replace(WIDE.best, model=x) for x in MARKUP), command=None)))
    assert set(MARKUP) <= set(models.texts)
    assert not {"script", "img"} & {*methods.tags, *models.tags}


def test_a_model_that_ignores_case_is_not_called_significantly_better():
    folded = replace(result("katz", 2, 16, 1), model="folded", ignored=("case",))
    text = Page(
        ranked(folded, replace(result("katz", 2, 256), model="b"), command=None).to_html()
    ).text
    assert "proves nothing" in text and "significantly worse" not in text
    assert text.endswith("folded 1.0000 b 2.0000")


def test_the_table_needs_no_matplotlib():
    program = """if True:
        import sys
        from ngram_lm.evaluation.comparing.ranking import Comparison
        assert "<table>" in Comparison([], "", [])._repr_html_()
        assert "matplotlib" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_tokens_carry_their_shade_and_steps(tiny):
    page = page_of(tiny, "a z\n")
    assert [(each["class"], *each["data-figures"].split("\n")) for each in page.tokens[:2]] == [
        ("s0", "0.74 bits · p = 0.6", "× 0.6 listed: <s> a"),
        ("s2 oov", "4.32 bits · p = 0.05 · OOV", "× 0.5 backoff: a <unk>", "× 0.1 listed: <unk>"),
    ]
    assert page.text.endswith("1 a z </s> 4.8")  # The cube root of 1 / (0.6 * 0.05 * 0.3).
    assert page_of(tiny, "z\n", spell_oov=True).tokens[0]["data-figures"].endswith("spelling")


def test_a_perplexity_beyond_floats_is_infinite(tiny):
    page = page_of(ngram_lm.train("t.txt", 2, "mle"), "b\n")
    assert page.tokens[0]["class"] == "s9" and page.text.endswith("∞")
    page = page_of(tiny, "z" * 1000 + "\n", spell_oov=True)
    assert page.tokens[0]["class"] == "s8 oov" and page.text.endswith("∞")


@expects("between their words", FEW_COUNTS)
def test_any_token_is_shown_as_text():
    words = [*MARKUP, "床前", "x" * 10_000, "\x1b[0m\u202e"]
    model = ngram_lm.train([words], tokenizer="exact")
    page = page_of(model, " ".join(words) + "\n", source="<b>\udcff.txt")
    assert {*words[:-1], "\\u001b[0m\\u202e", "<b>\\udcff.txt", "<Model>"} <= set(page.texts)
    assert page.tokens[2]["data-figures"].endswith(" ".join(words[:3]))
    notebook = Page(model.explain(words)._repr_html_())
    assert set(words[:-1]) <= set(notebook.texts)
    assert not {"script", "img", "b", "s"} & {*page.tags, *notebook.tags}


def test_blank_lines_keep_the_numbering(tiny):
    assert re.search(r"1 a </s> \S+ 3 b </s> \S+$", page_of(tiny, "a\n\nb\n").text)
    assert "no words" in page_of(tiny, "\n\n").text


def test_a_long_text_is_cut_with_one_warning(tiny, monkeypatch):
    monkeypatch.setattr(score_page, "MOST_TOKENS", 3)
    with pytest.warns(NgramWarning, match="first 3 tokens") as warnings:
        text = page_of(tiny, "b\na z\n", "c\n").text
    assert len(warnings) == 1 and "only the first 3 tokens" in text
    assert "2 a 4.8 The rest" in text  # The perplexity is still the whole line's.
    assert "only the first" not in page_of(tiny, "a b\n", "\n").text
