"""The metrics, as counts for each sentence and a function from summed counts to a score.

In that form a resample of the test set costs one sum, and no sentence is read twice.
"""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq, Levenshtein
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from signloom.errors import SignloomError, UsageError
from signloom.text.normalise import clean, sentence_key
from signloom.text.words import words_of

Array = NDArray[np.float64]

METRICS = {
    "bleu1": "BLEU-1",
    "bleu2": "BLEU-2",
    "bleu3": "BLEU-3",
    "bleu4": "BLEU-4",
    "chrf": "chrF",
    "rouge_l": "ROUGE-L",
    "exact": "Exact",
}
TOKENIZERS = ("13a", "none", "char", "zh")
ORDERS = (1, 2, 3, 4)
ROUGE_BETA = 1.2

# Scripts that put no spaces between words, by the first word of their letters' Unicode names.
KANA = ("HIRAGANA", "KATAKANA")
UNSPACED = ("CJK", "MYANMAR", "THAI", "LAO", "KHMER", "TIBETAN", *KANA)


def check_tokenizer(tokenize: str | None) -> None:
    if tokenize not in (None, *TOKENIZERS):
        raise UsageError(f"--tokenize takes {', '.join(TOKENIZERS)}, not {tokenize!r}.")


def choose_tokenizer(references: Sequence[Sequence[str]]) -> str:
    """13a, unless a quarter of the letters are of a script without spaces: then zh or char."""
    characters = Counter("".join("".join(each) for each in references))
    scripts: Counter[str] = Counter()
    for character, count in characters.items():
        if character.isalpha():
            scripts[unicodedata.name(character, "").partition(" ")[0]] += count
    unspaced = sum(scripts[script] for script in UNSPACED)
    if unspaced <= scripts.total() / 4:
        return "13a"
    return "zh" if scripts["CJK"] > 0.9 * unspaced else "char"


def references_by_sentence(
    references: Sequence[Sequence[str]], *runs: Sequence[str]
) -> list[list[str]]:
    """Each sentence's references without the blank ones, having checked that all line up."""
    sets = [*references, *runs]
    if not references or any(isinstance(sentences, str) for sentences in sets):
        raise UsageError("Give a list of sentences for each reference set and for each run.")
    if len({len(sentences) for sentences in sets}) > 1:
        raise SignloomError(
            f"The references have {[len(each) for each in references]} sentences and the "
            f"hypotheses {[len(run) for run in runs]}. They must line up one to one."
        )
    groups = [[*filter(None, map(clean, group))] for group in zip(*references, strict=True)]
    if not any(groups):
        raise SignloomError("There are no reference sentences to score against.")
    return groups


class Scorer:
    """All the metrics against one set of references.

    sacrebleu has no public way to its counts; its own significance tests use the same methods.
    """

    def __init__(self, references: Sequence[Sequence[str]], tokenize: str | None = None) -> None:
        check_tokenizer(tokenize)
        self._references = references
        self._groups = [group or [""] for group in references_by_sentence(references)]
        self.tokenize = tokenize or choose_tokenizer(self._groups)
        self._bleu = BLEU(lowercase=True, force=True, tokenize=self.tokenize)
        self._chrf = CHRF()

    def count(self, hypotheses: Sequence[str]) -> Array:
        """(sentences, 34): 10 counts for BLEU, 18 for chrF, 1 if exact, then `_word_counts`."""
        references_by_sentence(self._references, hypotheses)
        rows = map(self._count_sentence, map(clean, hypotheses), self._groups, strict=True)
        return np.array(list(rows), dtype=np.float64)

    def _count_sentence(self, hypothesis: str, references: list[str]) -> list[float]:
        # One at a time: given a corpus, sacrebleu keeps the n-grams of all its references.
        sets = [[reference] for reference in references]
        (bleu,) = self._bleu._extract_corpus_statistics([hypothesis], sets)
        (chrf,) = self._chrf._extract_corpus_statistics([hypothesis], sets)
        words = _word_counts(self._words(hypothesis), [self._words(each) for each in references])
        exact = bool(hypothesis) and sentence_key(hypothesis) in map(sentence_key, references)
        return [*bleu, *chrf, exact, *words]

    def scores(self, totals: Array) -> list[float]:
        """The METRICS, from 0 to 100, for a sum of the rows that `count` gave."""
        values = totals.tolist()
        bleu, chrf = [*map(int, values[:10])], values[10:28]
        # `scored` counts the sentences in which either side has a word.
        exact, rouge, scored = values[28:31]
        longest = _longest_order(values)
        scores = [_bleu(bleu, min(order, longest)) for order in ORDERS]
        means = [100 * total / max(scored, 1) for total in (rouge, exact)]
        return [*scores, self._chrf._compute_f_score(chrf), *means]

    def signature(self, totals: Array) -> str:
        sizes = {len(group) for group in self._groups}
        # sacrebleu prints -1 as "var".
        self._bleu.num_refs = self._chrf.num_refs = sizes.pop() if len(sizes) == 1 else -1
        bleu = self._bleu.get_signature()
        if (longest := _longest_order(totals.tolist())) < max(ORDERS):
            bleu.update("max_order", longest)
        rouge = f"mean:sentence|beta:{ROUGE_BETA}|case:lc|tok:{self.tokenize}|refs:best"
        return f"BLEU|{bleu} chrF2|{self._chrf.get_signature()} ROUGE-L|{rouge}"

    def _words(self, sentence: str) -> list[str]:
        return self._bleu._preprocess_segment(sentence).split()


def _word_counts(words: list[str], references: list[list[str]]) -> list[float]:
    """ROUGE-L, then for each order whether either side has an n-gram of that length."""
    rouge = max(_rouge_l(words, reference) for reference in references)
    longest = max(len(words), min(map(len, references)))
    return [rouge, *(longest >= order for order in ORDERS)]


def _longest_order(totals: list[float]) -> int:
    """Plain BLEU-4 is 0 for a perfect translation of sentences that are all under four words.

    So an order is left out if neither the references nor the hypotheses have such an n-gram.
    """
    return max(1, sum(count > 0 for count in totals[-len(ORDERS) :]))


def _bleu(counts: list[int], order: int) -> float:
    length, reference_length, matches, ngrams = counts[0], counts[1], counts[2:6], counts[6:]
    bleu = BLEU.compute_bleu(
        matches[:order], ngrams[:order], length, reference_length, "exp", max_ngram_order=order
    )
    return min(bleu.score, 100.0)  # exp(log(100)) comes out a little above 100


def _rouge_l(words: list[str], reference: list[str]) -> float:
    common = LCSseq.similarity(words, reference)
    if not common:
        return 0.0
    precision, recall = common / len(words), common / len(reference)
    return (1 + ROUGE_BETA**2) * precision * recall / (recall + ROUGE_BETA**2 * precision)


def quick_score(
    metric: Literal["bleu4", "chrf"], hypotheses: Sequence[str], references: Sequence[Sequence[str]]
) -> float:
    """One score with no interval. `references` holds one sequence for each reference set."""
    scorer = Scorer(references)
    scores = scorer.scores(scorer.count(hypotheses).sum(axis=0))
    return scores[list(METRICS).index(metric)]


def gloss_errors(hypotheses: Sequence[str], references: Sequence[str]) -> Array:
    """(sentences, 2): the edits that each hypothesis needs, and its reference's length."""
    references_by_sentence([references], hypotheses)
    pairs = zip(map(clean, hypotheses), map(clean, references), strict=True)
    counts = [(Levenshtein.distance(h.split(), r.split()), len(r.split())) for h, r in pairs]
    return np.array(counts, dtype=np.float64)


def gloss_wer(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    """The word error rate in percent, over sequences of glosses that spaces separate."""
    errors, glosses = gloss_errors(hypotheses, references).sum(axis=0)
    return float(100 * errors / glosses)


def word_error_rate(hypotheses: Sequence[str], references: Sequence[str]) -> float:
    """In percent, whatever the case and punctuation. Each Chinese character is a word."""
    bare = [
        [" ".join(sentence_key(word) for word in words_of(each) if _is_word(word)) for each in side]
        for side in (hypotheses, references)
    ]
    return gloss_wer(*bare) if any(bare[1]) else gloss_wer(hypotheses, references)


def _is_word(word: str) -> bool:
    return any(character.isalnum() for character in word)
