"""What the LLM is asked, and whether asking is likely to pay."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from signloom.augment.paraphrase.file import PER_SENTENCE
from signloom.llm.client import Prompt
from signloom.progress import percent
from signloom.text.words import text_statistics

INSTRUCTIONS = (
    f"Write {PER_SENTENCE} different paraphrases of the sentence, which is the translation of a "
    "sign-language clip. Write them in the language of the sentence. Vary the words and their "
    "order. Keep the tense, the register and the content: every number, name, date, place and "
    "negation stays, and nothing is added or left out."
)
# The paper gained on PHOENIX (80% distinct sentences, 37% singletons), but not on GSL
# (3% distinct) or LSA-T (50% singletons).
FEW_DISTINCT_SHARE = 0.2
MANY_SINGLETONS_SHARE = 0.45


class Reply(BaseModel):
    paraphrases: list[str] = Field(min_length=1, max_length=10)


def prompt_for(sentence: str) -> Prompt:
    return Prompt(INSTRUCTIONS, {"sentence": sentence})


def doubts(sentences: Sequence[str]) -> list[str]:
    """Ways in which the training sentences, repeats included, are like those that did not gain."""
    counts = text_statistics(sentences)
    found = []
    if counts.unique_sentences <= FEW_DISTINCT_SHARE * counts.sentences:
        found.append(
            f"Paraphrases may not help: {counts.sentences:,} training clips repeat only "
            f"{counts.unique_sentences:,} sentences. On such a corpus (GSL), Dal Bianco et al. "
            "found no gain in BLEU-4: it fell from 94.38 to 92.22."
        )
    if counts.singletons >= MANY_SINGLETONS_SHARE * counts.vocabulary:
        found.append(
            f"Paraphrases may not help: {percent(counts.singletons, counts.vocabulary)} of the "
            "training vocabulary are singletons, words that occur once. On such a corpus (LSA-T), "
            "Dal Bianco et al. found no gain: BLEU-4 went from 1.18 to 1.19."
        )
    return found
