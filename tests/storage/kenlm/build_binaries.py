"""Rebuilds the files in binaries/, with KenLM's `build_binary` and the `kenlm` package."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import ngram_lm

FOLDER = Path(__file__).parent / "binaries"

# For each binary, its ARPA file and the options of `build_binary`.
BINARIES = {
    "probing": ("full", "probing"),
    "rest-costs": ("full", "probing"),
    "trie": ("full", "trie"),
    "quantized": ("full", "-q 4 -b 3 trie"),
    "compressed": ("full", "-a 22 trie"),
    "both": ("full", "-q 5 -a 2 trie"),
    "probing-no-words": ("full", "-v probing"),
    "trie-no-words": ("full", "-v -a 22 trie"),
    "probing-gaps": ("gaps", "-p 3 probing"),
    "trie-gaps": ("gaps", "trie"),
    "probing-no-markers": ("bare", "-s probing"),
    "trie-no-markers": ("bare", "-s trie"),
}


def lines():
    """The first six are for training."""
    text = (Path(__file__).parents[3] / "corpora/emma.txt").read_text(encoding="utf-8")
    words = re.findall(r"\w+|[,.]", text[2000:3400].lower())
    found = [" ".join(words[start : start + 18]) for start in range(0, 180, 18)]
    return ["茶 and café , incomprehensibility and 茶", *found, "of the 茶 and café , her", ""]


def write_arpa_files(folder):
    """`gaps` lacks `<unk>` and some suffixes, and `bare` lacks the markers."""
    for order, name in enumerate(["1", "2", "3", "full"], 1):
        ngram_lm.train(lines()[:6], order, output=folder / f"{name}.arpa")
    rows = (folder / "full.arpa").read_text(encoding="utf-8").split("\n")
    for name, unwanted in {"gaps": r"<unk>|\t(\S+ )?, ", "bare": "</?s>"}.items():
        kept = [row for row in rows if not re.search(unwanted, row)]
        orders = [row.split("\t")[1].count(" ") + 1 for row in kept if "\t" in row]
        kept[1:5] = [f"ngram {order}={orders.count(order)}" for order in range(1, 5)]
        (folder / f"{name}.arpa").write_text("\n".join(kept), encoding="utf-8")


def main():
    import kenlm

    scores = {}
    with tempfile.TemporaryDirectory() as folder:
        write_arpa_files(Path(folder))
        for name, (source, options) in BINARIES.items():
            lower_orders = ["-r", "1.arpa 2.arpa 3.arpa"] * (name == "rest-costs")
            path, has_markers = str(FOLDER.resolve() / f"{name}.bin"), source != "bare"
            command = ["build_binary", *lower_orders, *options.split(), f"{source}.arpa", path]
            subprocess.run(command, cwd=folder, check=True)
            model = kenlm.Model(path)
            scores[name] = [
                [round(score, 5), order]
                for line in lines()
                for score, order, _ in model.full_scores(line, has_markers, has_markers)
            ]
    rows = (f'"{name}": {json.dumps(own, separators=",:")}' for name, own in scores.items())
    (FOLDER / "scores.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
