"""Prints the size of compact 5-gram models beside that of KenLM's quantised trie.

Usage: python scripts/compact_sizes.py TEXT MAX_NGRAMS, with KenLM's `build_binary` on the PATH.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import ngram_lm

text, max_ngrams = Path(sys.argv[1]), int(sys.argv[2])
models = {
    "default": (default := ngram_lm.train(text, 5)),
    "katz": ngram_lm.train(text, 5, "katz"),
    "--prune 0,0,1": ngram_lm.train(text, 5, prune=[0, 0, 1]),
    f"prune --max-ngrams {max_ngrams}": default.prune(max_ngrams=max_ngrams),
}
with TemporaryDirectory() as folder:
    compact, arpa, trie = (Path(folder, name) for name in ("m.nglm", "m.arpa", "m.bin"))
    for name, model in models.items():
        model.save(compact, compact=True)
        model.save(arpa)
        options = ["-S", "1G", "-q", "8", "-b", "8", "-a", "22", "trie"]
        subprocess.run(["build_binary", *options, arpa, trie], check=True, capture_output=True)
        ours, theirs = compact.stat().st_size, trie.stat().st_size
        print(f"{name:30} {ours:13,} {theirs:13,} {ours / theirs:6.3f}")
