"""The naive twin of an ensemble: one document, a token at a time, from the definitions."""

import numpy as np

from ngram_lm import Model
from ngram_lm.scoring.backoff.stepping import log10_backoffs

HALF_LIVES = np.array([40, 300, 2500])


def fading(times, now):
    return (0.5 ** ((now - np.array(times, float))[:, None] / HALF_LIVES)).sum(axis=0)


def passed_on(model, context):
    """The product of the back-off weights of all the contexts."""
    state = model.start(bos=False, context=context).nodes
    return 10 ** log10_backoffs(model.storage.lookups, state).sum()


def log10_probs(ensemble, sentences):
    parts, gate = ensemble.storage.parts, ensemble.storage.gate
    words, class_models = Model(parts.word_model), list(map(Model, parts.class_models))
    counts = np.maximum(parts.frequencies, 1 / max((parts.frequencies == 0).sum(), 1))
    seen, novelty, now, found = {}, {}, 0, []
    for sentence in sentences:
        ids, now = [1], now + 1
        for word in [words.vocabulary.id_of.get(x, 0) for x in [*sentence, "</s>"]]:
            context, token = [words.vocabulary[x] for x in ids], words.vocabulary[word]
            share = passed_on(words, context)
            unigram = share * words.prob(token)
            masses, probs = [1 - share, share], [words.prob(token, context) - unigram, unigram]
            last_two = [ids[-1], ids[max(len(ids) - 2, 0)]]
            features = [*np.equal(last_two, 1), *np.log1p(parts.frequencies[last_two])]
            features.append(max(np.log10(share), -10))
            within = []
            for model, classes in zip(class_models, parts.classes):
                *history, own = (model.vocabulary[x] for x in classes[[*ids, word]])
                emission = counts[word] / counts[classes == classes[word]].sum()
                within.append((model.prob(own, history), emission, (len(within), own)))
                masses.append(1)
                probs.append(within[-1][0] * emission)
                features.append(max(np.log10(passed_on(model, history)), -10))
            news = []
            for length in (0, 1, 2, 4) * parts.has_cache:
                key = (length, tuple(ids[max(len(ids) - length, 0) :]))
                total, count = (fading(seen.get(x, []), now) for x in (key, (key, word)))
                new = sum(x * 0.5 ** ((now - time) / 2500) for time, x in novelty.get(key, []))
                masses += list(total / (total + 0.01))
                probs += list(count / (total + 0.01))
                features += list(np.log(np.append(total, new) + 0.01))
                news.append((key, max(1 - 4 * count[-1], 0)))
            for prob, emission, key in within[: 3 * parts.has_cache]:
                count, total = (fading(seen.get(x, []), now) for x in (((0, ()), word), key))
                masses += [1] * 3
                probs += list(prob * (count + emission) / (total + 1))
            hidden = gate.embeddings[:, gate.groups[ids[-1]]] + features @ gate.input_weights
            outputs = np.maximum(hidden, 0) @ gate.output_weights + gate.output_biases
            odds = np.exp(outputs.clip(-15, 15))
            found.append(np.log10(odds @ probs / (odds @ masses)))
            for key, value in news * bool(word):  # The cache learns no unknown word.
                novelty.setdefault(key, []).append((now, value))
                seen.setdefault(key, []).append(now)
                seen.setdefault((key, word), []).append(now)
            for *_, key in within * bool(word):
                seen.setdefault(key, []).append(now)
            ids, now = [*ids, word], now + 1
    return found
