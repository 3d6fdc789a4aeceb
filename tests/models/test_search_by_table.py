"""Search over a decoder whose next token follows from a random table, against plain enumeration."""

import math
from itertools import product

import pytest
import torch

from signloom.models.ctc_search import best_paths
from signloom.models.network import Encoded
from signloom.models.search import SearchSettings, beam_search
from signloom.text.tokenizer import BOS, EOS, PAD

WORDS, LONGEST, CLIPS = (4, 5, 6), 3, 8


class TableDecoder:
    """Its logits depend on the clip and the last two tokens. It would like to write specials."""

    def __init__(self, seed):
        self.table = 2 * torch.randn(CLIPS, 7, 7, 7, generator=torch.manual_seed(seed))

    def start(self, memory, beams):
        self.clips = torch.arange(CLIPS).repeat_interleave(beams)
        self.before = torch.full_like(self.clips, PAD)
        return self

    def step(self, tokens):
        logits, self.before = self.table[self.clips, self.before, tokens], tokens
        return logits

    def select(self, rows, clips):
        self.clips, self.before = self.clips[rows], self.before[rows]


def log_probability(decoders, clip, sentence):
    tokens = [PAD, BOS, *sentence, EOS]
    tables = torch.stack([decoder.table[clip].softmax(-1) for decoder in decoders]).mean(0)
    return sum(math.log(tables[tuple(tokens[i : i + 3])]) for i in range(len(tokens) - 2))


def search(decoders, longest=LONGEST, **settings):
    memory = Encoded(torch.zeros(CLIPS, 1, 1), torch.ones(CLIPS, 1, dtype=torch.bool))
    return beam_search(decoders, [memory] * len(decoders), SearchSettings(**settings), longest)


@pytest.mark.parametrize("length_penalty", [0, 1.3])
@pytest.mark.parametrize("members", [1, 2])
def test_a_beam_that_holds_everything_ranks_every_sentence(length_penalty, members):
    decoders = [TableDecoder(seed) for seed in range(members)]
    sentences = [list(s) for n in range(1, LONGEST + 1) for s in product(WORDS, repeat=n)]
    for clip, found in enumerate(search(decoders, beams=90, length_penalty=length_penalty)):
        scores = [log_probability(decoders, clip, sentence) for sentence in sentences]
        ranked = sorted(
            zip(scores, sentences, strict=True),
            key=lambda p: -p[0] / (len(p[1]) + 1) ** length_penalty,
        )
        assert [each.tokens for each in found] == [sentence for _, sentence in ranked]
        assert [each.log_probability for each in found] == pytest.approx(
            [s for s, _ in ranked], abs=1e-4
        )


def test_a_narrow_beam_reports_true_probabilities_while_clips_finish_apart():
    decoders = [TableDecoder(3)]
    found = search(decoders, longest=30, beams=2)
    assert len({len(each[0].tokens) for each in found}) > 1
    for clip, each in enumerate(found):
        for one in (one for one in each if one.finished):
            assert one.log_probability == pytest.approx(
                log_probability(decoders, clip, one.tokens), abs=1e-4
            )


def test_a_beam_of_one_takes_the_likeliest_allowed_token():
    decoder = TableDecoder(4)
    for clip, [found] in enumerate(search([decoder], longest=6, beams=1)):
        tokens = [PAD, BOS]
        while len(tokens) < 9 and tokens[-1] != EOS:
            logits = decoder.table[clip, tokens[-2], tokens[-1]]
            tokens.append(max(WORDS + (EOS,) * (len(tokens) > 2), key=logits.__getitem__))
        assert (found.tokens, found.finished) == (tokens[2:-1], tokens[-1] == EOS)


def test_search_goes_on_while_an_unfinished_sentence_leads():
    decoder = TableDecoder(0)
    decoder.table[:] = -20
    decoder.table[..., EOS] = -5
    decoder.table[:, :, BOS, 4] = decoder.table[:, :, 4, 5] = decoder.table[:, :, 5, 6] = 0
    decoder.table[:, :, 6, EOS] = 0
    assert search([decoder], longest=9, beams=2)[0][0].tokens == [4, 5, 6]


def test_the_best_path_merges_repeats_and_stops_at_the_padding():
    logits = torch.eye(7)[torch.tensor([[4, 4, PAD, 4, 5, 6]])]
    [path] = best_paths([Encoded(logits, torch.arange(6)[None] < 5, logits)], 0)
    assert path.tokens == [4, 4, 5]
    assert path.log_probability == pytest.approx(5 * float(logits.log_softmax(-1).max()))
