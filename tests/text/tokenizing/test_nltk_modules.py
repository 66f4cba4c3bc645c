import subprocess
import sys

SCRIPT = """
import sys
from ngram_lm.text.tokenizing.revisions import Revision
from ngram_lm.text.tokenizing.sentences import mark_sentences
from ngram_lm.text.tokenizing.words import split_words

assert split_words(["can't"]) == ["ca n't"] and mark_sentences("Go. Now") == "Go.\\rNow"
Revision.today(True)
assert not [name for name in sys.modules if name.startswith(("nltk", "scipy"))]

import nltk, scipy.stats
from ngram_lm.text.tokenizing.nltk_modules import _copy_of

assert sys.modules["nltk.metrics.association"].fisher_exact is scipy.stats.fisher_exact
assert nltk.word_tokenize("can't", preserve_line=True) == ["ca", "n't"]
assert _copy_of("nltk").word_tokenize is nltk.word_tokenize
"""


def test_our_tokenizers_leave_the_imports_of_nltk_and_scipy_to_the_user():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
