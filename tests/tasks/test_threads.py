import subprocess
import sys
import threading

import pytest
from conftest import as_bytes, write

import ngram_lm
from ngram_lm.tasks.workspace import Workspace

LATE_CALLS = """
import threading, ngram_lm

def late():
    threading.main_thread().join()
    model = ngram_lm.train("corpus.txt", threads=2, output="late.nglm")
    print(model.evaluate("corpus.txt", threads=2).perplexity)

threading.Thread(target=late).start()
"""


def test_calls_work_after_the_main_thread_has_returned(emma, austen):
    corpus = write("corpus.txt", "\n".join(emma))
    done = subprocess.run([sys.executable, "-c", LATE_CALLS], capture_output=True, text=True)
    assert done.stdout == f"{austen.evaluate(corpus).perplexity}\n", done.stderr


def test_the_work_is_done_even_if_no_thread_can_start(emma, austen, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert as_bytes(ngram_lm.train(emma, 3, threads=4)) == as_bytes(austen)


def test_an_error_stops_the_tasks_that_have_not_begun():
    begun, go_on, before = [], threading.Event(), set(threading.enumerate())

    def task(number):
        begun.append(number)
        return 1 / number and go_on.wait()

    with pytest.raises(ZeroDivisionError):
        Workspace(2).run(task, range(100))
    go_on.set()
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert len(begun) <= 3
