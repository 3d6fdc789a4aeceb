from types import SimpleNamespace

import pytest
import torch

from signloom.corpus.table import read_corpus
from signloom.models import folder
from signloom.models.ctc_search import best_paths
from signloom.models.network import Encoded
from signloom.models.packing import packed
from signloom.models.search import SearchSettings, beam_search
from signloom.text.tokenizer import BOS, EOS, SPECIAL_TOKENS


@pytest.fixture(scope="module")
def model(toy_model):
    return folder.load(toy_model, torch.device("cpu"))


@pytest.fixture(scope="module")
def clips(model, toy_corpus):
    return model.settings.input.open([clip.source for clip in read_corpus(toy_corpus).clips[:12]])


@torch.no_grad()
def plain_log_probabilities(model, memory, tokens):
    previous = torch.tensor([[BOS, *tokens]])
    return (
        model.networks[0]
        .decoder(memory[0], previous, packed(previous > 0))[: len(tokens) + 1]
        .log_softmax(-1)
    )


def test_a_clip_reads_the_same_alone_and_in_a_batch(model, clips):
    assert len(set(clips.lengths)) > 3
    glosses = model.recognise(model.encode(clips.batch(range(len(clips.lengths)))))
    for index, together in model.read_clips(clips):
        [(_, alone)] = model.read_clips(clips, [index])
        assert alone.sentences == together.sentences
        assert model.recognise(model.encode(clips.batch([index]))) == [glosses[index]]
        assert alone.hypotheses[0].log_probability == pytest.approx(
            together.hypotheses[0].log_probability, abs=1e-4
        )


def test_a_beam_of_one_is_greedy(model, clips):
    for index in range(4):
        memory, tokens = model.encode(clips.batch([index])), []
        while (best := int(plain_log_probabilities(model, memory, tokens)[-1].argmax())) != EOS:
            tokens.append(best)
        assert model.read(memory, SearchSettings(beams=1))[0].hypotheses[0].tokens == tokens


def test_the_cache_gives_the_probabilities_of_a_plain_pass(model, clips):
    memory = model.encode(clips.batch([0]))
    [reading] = model.read(memory)
    assert len({tuple(each.tokens) for each in reading.hypotheses}) == model.settings.search.beams
    for each in reading.hypotheses:
        plain = plain_log_probabilities(model, memory, each.tokens)
        total = plain[range(len(plain)), [*each.tokens, EOS]].sum()
        assert each.log_probability == pytest.approx(float(total), abs=1e-3)


def test_a_sentence_at_the_limit_is_marked(model, clips):
    memory = model.encode(clips.batch([0]))
    with torch.inference_mode():
        [[cut]] = beam_search([model.networks[0].decoder], memory, SearchSettings(beams=1), 2)
    assert not cut.finished
    assert len(cut.tokens) == 2
    assert min(cut.tokens) >= SPECIAL_TOKENS


@pytest.mark.parametrize(("penalty", "labels"), [(0, [4, 5, 4, 6, 6]), (2, [4, 6, 6])])
def test_a_gloss_penalty_drops_a_flicker_and_keeps_a_repeat(penalty, labels):
    shown = torch.tensor([[0, 4, 4, 5, 4, 6, 6, 0, 0, 6, 6, 5]])
    logits = torch.nn.functional.one_hot(shown).float() * 5
    logits[0, 3, 4] = 4
    encoded = Encoded(logits, torch.arange(12)[None] < 11, logits)
    assert best_paths([encoded, encoded], penalty)[0].tokens == labels


def test_repeating_itself_does_not_make_a_sentence_better():
    """After any word, a doubtful decoder is as ready to go on as to end."""
    logits = torch.full((SPECIAL_TOKENS + 1,), -torch.inf)
    logits[[EOS, SPECIAL_TOKENS]] = 0
    state = SimpleNamespace(step=lambda last: logits.expand(len(last), -1), select=lambda *_: None)
    decoder, memory = SimpleNamespace(start=lambda *_: state), SimpleNamespace(mask=torch.ones(1))
    settings = SearchSettings(length_penalty=1.3)
    [[best, *_]] = beam_search([decoder], [memory], settings, most_tokens=16, longest=3)
    assert len(best.tokens) == 3
