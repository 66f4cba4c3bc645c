"""A model that is mapped from its file, while something writes to that file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import write

import ngram_lm
from ngram_lm import NgramError

pytestmark = pytest.mark.skipif(os.name == "nt", reason="a mapped file is locked")
LINES = ["she was very happy", "it was not so"]
SCORING = {
    "score_batch": lambda model: model.score_batch(LINES),
    "score_documents": lambda model: model.score_documents(LINES),
    "evaluate": lambda model: model.evaluate(LINES),
    "save": lambda model: model.save("copy.nglm"),
}
OTHERS = {
    "filter": lambda model: list(model.filter(LINES, max_perplexity=1e9)),
    "keep": lambda model: list(model.filter(LINES, keep=0.5)),
    "arpa": lambda model: model.save("copy.arpa"),
    "prune": lambda model: model.prune(1e-5),
    "mix": lambda model: ngram_lm.mix([model, model], [0.5, 0.5], merge=True),
    "mixture": lambda model: ngram_lm.mix([model, model], [0.5, 0.5]).score_batch(["a"]),
    "check": lambda model: model.info(check=True),
}
MAPPING_COMMAND = """
from ngram_lm.cli import process
from ngram_lm.storage import loading

loading.LARGEST_COPIED = 0
process.run()
"""


@pytest.fixture(autouse=True)
def every_file_is_mapped(monkeypatch):
    monkeypatch.setattr("ngram_lm.storage.loading.LARGEST_COPIED", 0)


@pytest.mark.parametrize("options", [{}, {"compact": True}, {"cache": True}], ids=str)
def test_batch_calls_give_an_error(options, emma):
    for name, method in (("m.nglm", "kneser-ney"), ("other.nglm", "witten-bell")):
        ngram_lm.train(emma[:3000], 3, method, output=name, **options)
    model, calls = ngram_lm.load("m.nglm"), SCORING if "cache" in options else SCORING | OTHERS
    model.score_batch(LINES)
    shutil.copyfile("other.nglm", "m.nglm")
    for call in calls.values():
        with pytest.raises(NgramError, match=r"m\.nglm was overwritten"):
            call(model)
    assert not list(Path().glob("copy.*"))


def test_a_copy_with_the_same_size_and_time_is_noticed(emma):
    for name, discount in (("m.nglm", 0.5), ("other.nglm", 0.6)):
        ngram_lm.train(emma[:100], 2, f"kneser-ney:{discount}", output=name)
        os.utime(name, (0, 0))
    model = ngram_lm.load("m.nglm")
    shutil.copy2("other.nglm", "m.nglm")
    with pytest.raises(NgramError, match="overwritten"):
        model.score_batch(LINES)


def test_a_file_that_is_moved_or_replaced_does_no_harm(austen):
    austen.save("m.nglm")
    model = ngram_lm.load("m.nglm")
    os.chmod("m.nglm", 0o600)
    os.rename("m.nglm", "moved.nglm")
    os.replace(write("m.nglm", "other"), "moved.nglm")
    assert model.score_batch(LINES).tolist() == austen.score_batch(LINES).tolist()


@pytest.mark.parametrize("command", [["score"], ["evaluate"], ["filter", "--keep", "0.5"]])
def test_a_command_gives_an_error_even_if_the_file_has_shrunk(command, austen, tiny):
    austen.save("m.nglm")
    os.mkfifo("text")
    arguments = [sys.executable, "-c", MAPPING_COMMAND, *command, "m.nglm", "text"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        with open("text", "w") as pipe:  # It opens once the command has loaded the model.
            shutil.copyfile("t.nglm", "m.nglm")
            pipe.write("\n".join(LINES))
        assert "m.nglm was overwritten" in process.stderr.read()
    assert process.returncode == 1
