"""Prints the ablation of docs/internals/ensembles.md: what each part of an ensemble is worth.

python scripts/ensemble_ablation.py ptb-train.txt ptb-valid.txt
"""

import argparse
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np

import ngram_lm
from ngram_lm.scoring.ensemble.clustering import exchange
from ngram_lm.scoring.ensemble.gate_fitting import fit_gate

BOTH = {"classes": True, "cache": True}


def without_features(examples: Any, groups: Any) -> Any:
    gate = fit_gate(examples._replace(features=np.zeros_like(examples.features)), groups)
    return gate._replace(input_weights=np.zeros_like(gate.input_weights))


def one_group(bigrams: Any, start: Any, passes: int) -> Any:
    is_for_gate = start.max() == 3  # With _GROUPS = 1, after the three special words.
    return np.zeros_like(start) if is_for_gate else exchange(bigrams, start, passes)


# The options of `train`, and the settings in the package that are replaced meanwhile.
VARIANTS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "modified Kneser-Ney": ({}, {}),
    "`--classes`": ({"classes": True}, {}),
    "`--cache`": ({"cache": True}, {}),
    "both": (BOTH, {}),
    "three class models": (BOTH, {"scoring.ensemble.class_models._MODELS": 3}),
    "no cache within classes": (BOTH, {"scoring.ensemble.cache.CACHED_CLASS_MODELS": 0}),
    "no cache of contexts": (BOTH, {"scoring.ensemble.cache.CONTEXT_LENGTHS": (0,)}),
    "the word model as one part": (
        BOTH,
        {"training.smoothing.smoother.Smoother.interpolates": False},
    ),
    "a gate with no inputs": (
        BOTH,
        {
            "scoring.ensemble.fitting.fit_gate": without_features,
            "scoring.ensemble.class_models._GROUPS": 1,
            "scoring.ensemble.class_models.exchange": one_group,
        },
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("validation", help="scored, never fitted to")
    parser.add_argument("--order", type=int, default=5)
    parser.add_argument("--keep-empty-lines", action="store_true")
    given = parser.parse_args()
    text: dict[str, Any] = {"keep_empty_lines": given.keep_empty_lines}
    print("| Variant | Perplexity |\n|---|--:|")
    for name, (options, settings) in VARIANTS.items():
        with ExitStack() as stack:
            for setting, value in settings.items():
                stack.enter_context(patch(f"ngram_lm.{setting}", value))
            model = ngram_lm.train(given.corpus, given.order, **options, **text)
            perplexity = model.evaluate(given.validation, **text).perplexity
        print(f"| {name} | {perplexity:.1f} |", flush=True)


if __name__ == "__main__":
    main()
