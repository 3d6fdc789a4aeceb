"""New sentences from old ones: a sign and its word give way to another sign and its word.

A decoder that has seen a few dozen sentences recites them. This shows it the others that the same
signs can make. Nothing here depends on the words standing in the order of the signs.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

WORD = re.compile(r"[^\s.,;:!?¿¡\"“”„«»()]+")
LEAST_DICE = 0.8
"""A label and a word translate each other if they are nearly always in the same sentences."""
FEWEST_SENTENCES = 3
LEAST_LIKENESS = 0.1

type Labelled = tuple[str, Sequence[int]]


class Substitution:
    def __init__(self, sentences: Sequence[Labelled]) -> None:
        """From each training sentence, with the labels of its signs."""
        self._word = _lexicon(sentences)
        labels = list(self._word)
        likeness = _likeness([text for text, _ in sentences], list(self._word.values()))
        self._others = {
            label: ([labels[i] for i in row.nonzero()[0]], row[row > 0].cumsum() / row.sum())
            for label, row in zip(labels, likeness, strict=True)
        }

    def apply(
        self, texts: list[str], labels: list[int], share: float, random: np.random.Generator
    ) -> tuple[list[str], list[int]]:
        """Replace about `share` of the labels, and their words in each wording of the sentence."""
        labels = list(labels)
        for place in np.flatnonzero(random.random(len(labels)) < share).tolist():
            if (old := labels[place]) not in self._word or labels.count(old) > 1:
                continue
            others, chances = self._others[old]
            new = others[min(int(chances.searchsorted(random.random())), len(others) - 1)]
            changed = [_replace(text, self._word[old], self._word[new]) for text in texts]
            if all(changed):
                texts, labels[place] = changed, new
        return texts, labels


def _words(text: str) -> list[str]:
    return WORD.findall(text.lower())


def _lexicon(sentences: Sequence[Labelled]) -> dict[int, str]:
    """Each label's word, where one word alone goes with it, spelt as it is inside a sentence."""
    together: dict[int, Counter[str]] = defaultdict(Counter)
    words, labels, spellings = Counter[str](), Counter[int](), Counter[str]()
    for text, own in {(text, frozenset(own)) for text, own in sentences}:
        distinct = set(_words(text))
        words.update(distinct)
        labels.update(own)
        spellings.update(WORD.findall(text)[1:])
        for label in own:
            together[label].update(distinct)
    spelt = {word.lower(): word for word in sorted(spellings, key=lambda w: (spellings[w], w))}
    lexicon = {}
    for label, count in sorted(labels.items()):
        dice = {word: 2 * both / (count + words[word]) for word, both in together[label].items()}
        found = [word for word in dice if dice[word] >= LEAST_DICE]
        if len(found) == 1 and count >= FEWEST_SENTENCES:
            lexicon[label] = spelt.get(found[0], found[0])
    return lexicon


def _likeness(texts: Sequence[str], words: Sequence[str]) -> np.ndarray:
    """(words, words), from 0 to 1: how far two words have the same neighbours on both sides."""
    pairs = Counter(pair for text in set(texts) for pair in pairwise(["", *_words(text), ""]))
    ids = {word: i for i, word in enumerate(sorted({word for pair in pairs for word in pair}))}
    places = np.array([[ids[word] for word in pair] for pair in pairs]).reshape(-1, 2).T
    follows = sparse.csr_array((np.sqrt(list(pairs.values())), places), shape=(len(ids),) * 2)
    likeness = np.ones((len(words),) * 2)
    for side in follows, follows.T.tocsr():
        contexts = side[[ids[word.lower()] for word in words]] if words else side[:0]
        products = (contexts @ contexts.T).toarray()
        likeness *= products**2 / np.outer(products.diagonal(), products.diagonal())
    return np.where(likeness >= LEAST_LIKENESS, likeness, 0)


def _replace(text: str, old: str, new: str) -> str:
    """Empty unless the old word is there exactly once."""
    found = [match for match in WORD.finditer(text) if match[0].lower() == old.lower()]
    if len(found) != 1:
        return ""
    start, end = found[0].span()
    if text[start].isupper() and not WORD.search(text[:start]):
        new = new[0].upper() + new[1:]
    return text[:start] + new + text[end:]
