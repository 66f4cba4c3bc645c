"""Prints the table of docs/internals/learned.md: what each part of `learned` is worth.

python scripts/ablation.py ptb-train.txt ptb-valid.txt
"""

import argparse

import ngram_lm
from ngram_lm.training.smoothing.learned import Hyperparameters, Learned

BURSTS = ("burstiness", "context burstiness")
PROBABILITIES = ("probability", "association", "overlap")
VECTORS = ("last likeness", "first likeness", "expectedness", "resemblance")

VARIANTS = {
    "everything": Hyperparameters(),
    "without bursts": Hyperparameters(omitted=BURSTS),
    "without probabilities": Hyperparameters(omitted=PROBABILITIES),
    "without word vectors": Hyperparameters(omitted=VECTORS),
    "counts alone": Hyperparameters(omitted=BURSTS + PROBABILITIES + VECTORS),
    "no hidden layer": Hyperparameters(hidden=()),
    "two hidden layers": Hyperparameters(hidden=(32, 32)),
    "one fold": Hyperparameters(folds=1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("validation", help="scored, never fitted to")
    parser.add_argument("--order", type=int, default=5)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--keep-empty-lines", action="store_true")
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=VARIANTS, metavar="VARIANT")
    options = parser.parse_args()
    common = {"threads": options.threads, "keep_empty_lines": options.keep_empty_lines}
    counts = ngram_lm.count(options.corpus, options.order, **common)

    def perplexity(smoothing: str) -> float:
        return counts.estimate(smoothing).evaluate(options.validation, **common).perplexity

    plain = perplexity("modified-kneser-ney")
    print("| Variant | Perplexity | Gain |\n|---|---|---|")
    print(f"| modified Kneser-Ney | {plain:.1f} | |")
    for name in options.only:
        Learned.hyperparameters = VARIANTS[name]
        learned = perplexity("learned")
        print(f"| {name} | {learned:.1f} | {1 - learned / plain:.1%} |", flush=True)


if __name__ == "__main__":
    main()
