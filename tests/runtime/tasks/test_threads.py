import multiprocessing
import os
import subprocess
import sys
import threading

import pytest
from conftest import as_bytes, write

import ngram_lm
from ngram_lm.runtime.tasks.workspace import Workspace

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


FORK_DURING_AN_IMPORT = """
import importlib.util, os, signal, sys, threading, time, ngram_lm, logging

class Slow:
    def find_spec(self, name, *_):
        if name == sys.argv[1] and not begun.is_set():
            begun.set()
            spec = importlib.util.find_spec(name)
            run = spec.loader.exec_module
            spec.loader.exec_module = lambda x: (time.sleep(0.2), logging.getLogger("x"), run(x))
            return spec

def call():
    return ngram_lm.load("t.nglm").evaluate("t.txt").tokens

begun = threading.Event()
sys.meta_path.insert(0, Slow())
threading.Thread(target=call).start()
begun.wait()
if not os.fork():
    signal.alarm(20)
    os._exit(call())
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@needs_fork
@pytest.mark.parametrize(
    "module", ["numpy", "ngram_lm.evaluation.evaluator", "ngram_lm.runtime.kernels.linker"]
)
def test_a_fork_while_another_thread_makes_its_first_call(module, tiny):
    tokens = tiny.evaluate("t.txt").tokens
    command = [sys.executable, "-Wignore", "-c", FORK_DURING_AN_IMPORT, module]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.stdout == f"{tokens}\n", done.stderr


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_estimates_from_shared_counts(emma):
    counts, begun, go_on = ngram_lm.count(emma[:500]), threading.Event(), threading.Event()
    thread = threading.Thread(
        target=counts.statistics._once, args=["slow", lambda: (begun.set(), go_on.wait())]
    )
    thread.start()
    begun.wait()
    child = multiprocessing.get_context("fork").Process(target=counts.estimate)
    child.start()
    go_on.set()
    child.join(20)
    child.kill()
    assert child.exitcode == 0
