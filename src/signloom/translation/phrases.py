"""A list of sentences, one of which must be the answer."""

import re
from collections.abc import Iterator, Sequence
from itertools import batched, product
from pathlib import Path
from typing import NamedTuple

import torch

from signloom.corpus.clip import Sentence
from signloom.corpus.sentences import read_sentences
from signloom.errors import UsageError
from signloom.models.model import Model, teacher_forcing
from signloom.models.network import Encoded
from signloom.models.packing import packed
from signloom.progress import say
from signloom.text.normalise import clean, meaning_key, sentence_key
from signloom.text.tokenizer import EOS, PAD, Tokenizer

type Phrases = str | Path | Sequence[str] | None
"""A file, or the sentences themselves."""

MOST_BEAMS = 64
"""Up to so many phrases, each is scored in full. A longer list costs no more, since a phrase with
a hopeless beginning is dropped."""
PRIOR_WEIGHT = 0.85
"""The decoder favours short sentences and those that were common in training, but every listed
phrase is as likely as the next. So this much of its log probability without signs is taken off."""
_FINAL_MARKS = re.compile(r"\W+$")
_LOGITS_AT_ONCE = 20_000_000


class Phrase(NamedTuple):
    text: str
    """As it was typed."""
    bonus: float
    """The sum of its tokens' bonuses."""


class PhraseList:
    def __init__(self, phrases: str | Path | Sequence[str], model: Model) -> None:
        if isinstance(phrases, str | Path):
            sentences = read_sentences(phrases)
        else:
            sentences = [Sentence(clean(phrase)) for phrase in phrases if phrase.strip()]
        self.texts = tuple(dict.fromkeys(sentence.label for sentence in sentences))
        self.by_tokens: dict[tuple[int, ...], Phrase] = {}
        self.continuations: dict[tuple[int, ...], dict[int, float]] = {}
        """The tokens that may follow each beginning, with their bonuses."""
        for text, tokens, priors in _likeliest_spellings(sentences, model):
            bonuses = [
                self.continuations.setdefault(tokens[:length], {}).setdefault(
                    token, -PRIOR_WEIGHT * priors[length]
                )
                for length, token in enumerate((*tokens, EOS))
            ]
            self.by_tokens.setdefault(tokens, Phrase(text, sum(bonuses) * model.settings.decodes))
        if not self.by_tokens:
            raise UsageError(
                "The model can write none of the phrases. List sentences with the words of its "
                "training text."
            )
        kept = {meaning_key(phrase.text) for phrase in self.by_tokens.values()}
        if lost := [text for text in self.texts if meaning_key(text) not in kept]:
            say(
                f"{len(lost)} of the {len(self.texts)} phrases can never be chosen, as the model "
                f"lacks their letters or words. The first is: {lost[0]}"
            )
        beams = min(len(self.by_tokens), MOST_BEAMS)
        self.search = model.settings.search.model_copy(update={"beams": beams, "length_penalty": 0})


def _likeliest_spellings(
    sentences: Sequence[Sentence], model: Model
) -> Iterator[tuple[str, tuple[int, ...], list[float]]]:
    """Each phrase's text, its tokens, and their log probabilities without signs."""
    tokenizer = model.output_tokenizer
    recognises = model.settings.output == "glosses"
    targets = {each.label: (recognises and each.gloss) or each.label for each in sentences}
    listed = set(map(meaning_key, targets.values()))
    spellings = {label: _spellings(text, tokenizer, listed) for label, text in targets.items()}
    every = [tokens for own in spellings.values() for tokens in own]
    priors = dict(zip(every, _priors(every, model), strict=True))
    for text, own in spellings.items():
        if own:
            tokens = max(own, key=lambda tokens: sum(priors[tokens]))
            yield text, tokens, priors[tokens]


@torch.inference_mode()
def _priors(sentences: Sequence[tuple[int, ...]], model: Model) -> Iterator[list[float]]:
    if not model.settings.decodes:
        yield from ([0.0] * (len(tokens) + 1) for tokens in sentences)
        return
    longest = max(map(len, sentences), default=1)
    for some in batched(
        sentences, _LOGITS_AT_ONCE // (longest * len(model.text)) + 1, strict=False
    ):
        previous, targets = (each.to(model.device) for each in teacher_forcing(some))
        packing, each = packed(targets != PAD), []
        for network in model.networks:
            states = torch.zeros(len(some), 1, network.decoder.width, device=model.device)
            logits = network.decoder(Encoded(states, states[..., 0] == 0), previous, packing)
            each.append(logits.float().log_softmax(-1).gather(1, packing.pack(targets)[:, None]))
        rows = packing.unpack(torch.cat(each, 1).mean(1)).tolist()
        yield from (row[: len(tokens) + 1] for row, tokens in zip(rows, some, strict=True))


def _spellings(phrase: str, tokenizer: Tokenizer, listed: set[str]) -> list[tuple[int, ...]]:
    """The list and the training text may differ in case and punctuation.

    But a question is not written as a statement, nor the reverse, if that meaning is `listed` too,
    or if the phrase has a final mark and the model can write it as it is meant.
    """

    def writes(text: str) -> bool:
        return sentence_key(tokenizer.decode(tokenizer.encode(text))) == sentence_key(text)

    def usual(word: str) -> str:
        forms = word, word.lower(), word.capitalize(), word.upper()
        return min(forms, key=lambda form: (not writes(form), len(tokenizer.encode(form))))

    bare = [word.strip(",;:¿¡") for word in _FINAL_MARKS.sub("", phrase).split()]
    bodies = {" ".join(map(usual, words)) for words in (bare, _FINAL_MARKS.sub("", phrase).split())}
    bodies |= {body[:1].upper() + body[1:] for body in bodies}
    typed = [mark.strip() for mark in _FINAL_MARKS.findall(phrase)]
    endings = {"", "。", "？", *(gap + mark for gap in ("", " ") for mark in (".", "?", *typed))}
    texts = {phrase, *(body + ending for body, ending in product(bodies, endings))}
    written = {ids: tokenizer.decode(ids) for text in texts if (ids := (*tokenizer.encode(text),))}
    key, meaning = sentence_key(phrase), meaning_key(phrase)
    meanings = {
        ids: meaning_key(text) for ids, text in written.items() if sentence_key(text) == key
    }
    is_strict = typed and meaning in meanings.values()
    return sorted(
        ids for ids, own in meanings.items() if own == meaning or not (is_strict or own in listed)
    )
