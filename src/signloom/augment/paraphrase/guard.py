"""The meaning guard: quick checks on facts, then entailment in both directions."""

from collections.abc import Callable, Sequence

from signloom.augment.paraphrase import facts
from signloom.augment.paraphrase.entailment import Pair
from signloom.augment.paraphrase.filters import Candidate
from signloom.augment.paraphrase.similarity import HIGHEST, similarity
from signloom.text.language import Languages, switches_language
from signloom.text.numbers import numbers_differ

# Chosen on benchmarks/guard/tuning.tsv.
LEAST_ENTAILMENT = 0.5
LEAST_ENTAILMENT_IF_NEGATED = 0.9
# The entailment model was trained on pairs of up to 512 tokens.
LONGEST_PAIR_CHARACTERS = 2000


class MeaningGuard:
    """A Filter. `entailment` scores pairs as `Entailment` does."""

    def __init__(
        self, languages: Languages, entailment: Callable[[Sequence[Pair]], list[float]]
    ) -> None:
        self._languages, self._entailment = languages, entailment

    def __call__(self, candidates: Sequence[Candidate]) -> list[str | None]:
        reasons = {candidate: self._quick_reason(candidate) for candidate in candidates}
        for reason, forward in (("unsupported", True), ("incomplete", False)):
            passing = [candidate for candidate in reasons if reasons[candidate] is None]
            pairs = [(c.sentence, c.text) if forward else (c.text, c.sentence) for c in passing]
            for candidate, probability in zip(passing, self._entailment(pairs), strict=True):
                reasons[candidate] = self._verdict(candidate, probability, reason)
        return [reasons[candidate] for candidate in candidates]

    def _quick_reason(self, candidate: Candidate) -> str | None:
        sentence, raw = candidate.sentence, candidate.raw
        if len(sentence) + len(raw) > LONGEST_PAIR_CHARACTERS:
            return "too_long"
        language = self._languages.of(sentence)
        checks = {
            "language": switches_language,
            "number": numbers_differ,
            "date": facts.swaps_date,
            "direction": facts.swaps_direction,
            "name": facts.changes_name,
        }
        for reason, fails in checks.items():
            if fails(sentence, raw, language):
                return reason
        return "near_copy" if similarity(sentence, raw) > HIGHEST else None

    def _verdict(self, candidate: Candidate, probability: float, reason: str) -> str | None:
        language = self._languages.of(candidate.sentence)
        # "No rain" can stand for "dry", so a negation raises the bar and does not decide.
        if facts.negates_one(candidate.sentence, candidate.raw, language):
            return "negation" if probability < LEAST_ENTAILMENT_IF_NEGATED else None
        return reason if probability < LEAST_ENTAILMENT else None
