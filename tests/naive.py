"""Every smoothing method, written straight from its formulas with dictionaries. The oracle."""

import math
from collections import Counter, defaultdict
from fractions import Fraction
from functools import cache

from hypothesis import strategies

words = strategies.sampled_from(["a", "a", "a", "b", "b", "c", "d", "é", "elephantine", "<unk>"])
sentences = strategies.lists(words, min_size=1, max_size=7)
corpora = strategies.lists(sentences, min_size=1, max_size=25)


def count(corpus, order):
    framed = [("<s>", *sentence, "</s>") for sentence in corpus]
    return Counter(
        line[start : start + n]
        for line in framed
        for n in range(1, order + 1)
        for start in range(len(line) - n + 1)
    )


class Naive:
    def __init__(self, corpus, order, method, prune=(0,), vocabulary=None, absent=()):
        self.absent = set(absent)
        self.name, _, given = method.partition(":")
        self.order, self.given = order, float(given) if given else None
        if vocabulary is not None:
            corpus = [[w if w in vocabulary else "<unk>" for w in line] for line in corpus]
        raw = count(corpus, order)
        del raw["<s>",]
        raw = {g: c for g, c in raw.items() if self.absent.isdisjoint(g)}
        self.listed = {g for g, c in raw.items() if c > prune[min(len(g), len(prune)) - 1]}
        self.listed |= {(w,) for w in {"</s>", "<unk>"} - self.absent}
        self.listed |= {(w,) for w in vocabulary or () if not prune[0]}
        self.vocabulary = sorted(g[0] for g in self.listed if len(g) == 1)
        counts = raw
        if "kneser-ney" in self.name:
            before = Counter(raw)  # An occurrence after no listed word counts as a new context.
            for g, c in raw.items():
                before[g[1:]] -= c - 1
            counts = {
                g: c if len(g) == order or g[0] == "<s>" else before[g] for g, c in raw.items()
            }
        self.followers, self.frequencies = defaultdict(dict), defaultdict(Counter)
        for g, c in counts.items():
            self.followers[g[:-1]][g[-1]] = c
            self.frequencies[len(g)][c] += 1
        self.distribution = cache(self.distribution)

    def score(self, sentence):
        line = ["<s>", *(w if w in self.vocabulary else "<unk>" for w in sentence), "</s>"]
        probs = [
            self.distribution(tuple(line[max(i - self.order + 1, 0) : i])).get(line[i], 0)
            for i in range(1, len(line) - ("</s>" in self.absent))
        ]
        return sum(math.log10(p) if p else -math.inf for p in probs)

    def distribution(self, h):
        lower = (
            self.distribution(h[1:])
            if h
            else dict.fromkeys(self.vocabulary, 1 / len(self.vocabulary))
        )
        seen = self.followers.get(h)
        if not seen:
            return lower
        shares = self.shares(h, seen, sum(seen.values()))
        shares = {w: share for w, share in shares.items() if (*h, w) in self.listed}
        rest = max(1 - sum(shares.values()), 0)
        if not h or self.name not in ("mle", "katz", "good-turing", "stupid-backoff"):
            return {w: shares.get(w, 0) + rest * lower[w] for w in self.vocabulary}
        room = sum(p for w, p in lower.items() if w not in shares)
        if not room:
            return {w: shares.get(w, 0) / (1 - rest) for w in self.vocabulary}
        return {w: shares.get(w, rest * lower[w] / room) for w in self.vocabulary}

    def shares(self, h, seen, total):
        """What each follower keeps for itself."""
        n, size = self.frequencies[len(h) + 1], len(self.vocabulary)
        if self.name == "mle":
            return {w: Fraction(c, total) for w, c in seen.items()}
        if self.name in ("laplace", "lidstone"):
            is_full = len(h) + 1 == self.order or h[:1] == ("<s>",)
            return {w: is_full * c / (total + (self.given or 1) * size) for w, c in seen.items()}
        if self.name == "witten-bell":
            return {w: c / (total + len(seen)) for w, c in seen.items()}
        if self.name == "jelinek-mercer":
            return {w: self.given * c / total for w, c in seen.items()}
        if self.name == "stupid-backoff":
            return {w: c / (total * self.z(h) if h else total + size) for w, c in seen.items()}
        if self.name in ("katz", "good-turing"):
            ratio = katz_ratio if self.name == "katz" else good_turing_ratio
            kept = {w: ratio(n, c) * c for w, c in seen.items()}
            total += sum(c for w, c in kept.items() if (*h, w) in self.listed) >= total
            return {w: c / total for w, c in kept.items()}
        return {w: (c - self.discount(n, c)) / total for w, c in seen.items()}

    def z(self, h):
        if not h:
            return 1
        lower = self.distribution(())
        if counts := h[1:] and self.followers[h[1:]]:  # S comes from the counts, pruned or not.
            lower = {w: c / sum(counts.values()) for w, c in counts.items()}
        return 1 + 0.4 * (self.z(h[1:]) - sum(lower.get(w, 0) for w in self.followers[h]))

    def discount(self, t, c):
        y = Fraction(t[1], t[1] + 2 * t[2]) if t[1] else 0
        if self.name != "modified-kneser-ney":
            return self.given or (float(y) if 0 < y < 1 else 0.75)
        found = [k - (k + 1) * y * t[k + 1] / t[k] for k in (1, 2, 3) if t[k]]
        usable = len(found) == 3 and all(0 < d <= k for k, d in enumerate(found, 1))
        return float((found if usable else [0.5, 1, 1.5])[min(c, 3) - 1])


def katz_ratio(n, r):
    top = next((k for k in range(7, 0, -1) if n[k + 1]), 0)
    if r > top or not n[1] or (top + 1) * n[top + 1] == n[1]:
        return 1
    a, q = (top + 1) * n[top + 1] / n[1], (r + 1) * n[r + 1] / (r * n[r])
    d = (q - a) / (1 - a)
    return d if q <= 1 and 0 < d <= 1 else 1


def good_turing_ratio(n, count):
    rs = sorted(n)
    if len(rs) < 2:
        return katz_ratio(n, count)
    edges = [0, *rs, 2 * rs[-1] - rs[-2]]
    points = [
        (math.log(r), math.log(2 * n[r] / (edges[i + 2] - edges[i]))) for i, r in enumerate(rs)
    ]
    mean = sum(x for x, _ in points) / len(points)
    slope = sum((x - mean) * y for x, y in points) / sum((x - mean) ** 2 for x, _ in points)
    if slope >= -1 - 1e-9:
        return katz_ratio(n, count)
    switched = False
    for r in rs:
        x, y = (r + 1) * n[r + 1] / n[r], (r + 1) * (1 + 1 / r) ** slope
        margin = 1.96 * (r + 1) * math.sqrt(n[r + 1] * (1 + n[r + 1] / n[r])) / n[r]
        switched = switched or not n[r + 1] or abs(x - y) <= margin
        if r == count:
            return min((y if switched else x) / r, 1)
    raise AssertionError("the count does not occur")


def back_off(table, context, word):
    """log10 p(word | context) from the entries of an ARPA file."""
    if (*context, word) in table:
        return table[(*context, word)][0]
    return table.get(context, (0, 0))[1] + back_off(table, context[1:], word)
