import pytest
import torch
from performances import GLOSSES, saved, scrambled, signed, track_of

import signloom
from signloom.corpus.synthetic import Sentence
from signloom.corpus.table import read_corpus
from signloom.errors import UsageError
from signloom.media.source import Source
from signloom.models.model import teacher_forcing
from signloom.text.tokenizer import PAD
from signloom.translation import phrases as phrase_lists
from signloom.translation.confidence import NOT_LISTED
from signloom.translation.decoding import Candidates, choose

TEXTS = [Sentence(gloss).text for gloss in GLOSSES]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    return [saved(track_of(signed(gloss)), folder / f"{gloss}.pose") for gloss in GLOSSES]


def test_the_answer_is_a_phrase_as_it_was_typed_or_none(toy_model, clips, tmp_path):
    typed = [TEXTS[0].upper().rstrip("."), TEXTS[2].lower() + "!"]
    (tmp_path / "phrases.txt").write_text("\n".join(typed))
    results = signloom.translate(toy_model, clips, phrases=tmp_path / "phrases.txt")
    assert [result.text for result in results] == [typed[0], None, typed[1]]
    assert (results[0].alternatives, results[0].doubtful) == ((typed[1],), False)
    assert results[1].reason == NOT_LISTED


@pytest.mark.parametrize("marks", ["?.", ".?"])
def test_a_question_and_its_statement_are_two_phrases(toy_model, toy_corpus, marks):
    known = read_corpus(toy_corpus).clips[::-1]
    for mark in marks:
        clip = next(clip for clip in known if clip.text.endswith(mark))
        both = [clip.text[:-1] + each for each in marks]
        result = signloom.load(toy_model, phrases=both).translate(clip.source.path)
        assert result.text == clip.text
        assert {result.text, *result.alternatives} == set(both)
        bare = clip.text[:-1].lower()
        assert signloom.load(toy_model, phrases=[bare]).translate(clip.source.path).text == bare


@pytest.mark.parametrize(("likeliest", "order"), [(-0.7, [1, 0]), (-3.0, [0, 1])])
def test_a_rare_phrase_is_favoured_unless_the_model_is_sure_of_another(likeliest, order):
    rows = [[-6.0, likeliest], [14.0, 8.0], [8, 7], [0, 1], [True, True]]
    phrases = Candidates(*(torch.tensor([row]) for row in rows))
    evidence, shown = choose(Candidates(*(each[:, 1:] for each in phrases)), phrases)
    assert shown[0, :3].tolist() == [*order, -1]
    assert evidence.log_probability == rows[0][order[0]] and evidence.is_listed


def test_unfamiliar_signing_is_none_of_them(toy_model, tmp_path):
    points = scrambled(GLOSSES[1])
    path = saved(track_of(points), tmp_path / "shuffled.pose")
    own = signloom.load(toy_model).translate(path).text
    assert signloom.load(toy_model, phrases=[own]).translate(path).reason == NOT_LISTED


def test_a_list_wider_than_the_beam_scores_no_worse_than_free_translation(toy_model, toy_corpus):
    texts = sorted({clip.text for clip in read_corpus(toy_corpus).clips})
    assert len(texts) > 2 * phrase_lists.MOST_BEAMS
    listed = signloom.evaluate(toy_model, toy_corpus, phrases=texts)
    assert {row.hypothesis for row in listed.rows} <= {"", *texts}
    assert listed.exact >= signloom.evaluate(toy_model, toy_corpus).exact > 90


def test_the_search_gives_each_phrase_the_networks_own_probability(toy_model, clips):
    translator = signloom.load(toy_model, phrases=TEXTS)
    model, listed = translator.model, translator.listed
    signs = model.settings.input.open([Source(clips[0])]).batch([0])
    search = listed.search
    [reading] = model.read(model.encode(signs), search, listed.continuations)
    assert len(reading.hypotheses) == len(TEXTS)
    for found in reading.hypotheses:
        with torch.no_grad():
            outputs = [
                network(signs, *teacher_forcing([found.tokens])) for network in model.networks
            ]
        targets = outputs[0].targets
        probabilities = torch.stack([each.logits.softmax(-1) for each in outputs]).mean(0)
        expected = probabilities.gather(1, targets[:, None])[targets != PAD].log().sum()
        bonus = listed.by_tokens[tuple(found.tokens)].bonus
        assert found.log_probability - bonus == pytest.approx(float(expected), abs=1e-3)


def test_phrases_that_the_model_cannot_write_are_named(toy_model, capsys):
    signloom.load(toy_model, phrases=[TEXTS[0], "Καλημέρα"])
    assert "1 of the 2 phrases can never be chosen" in capsys.readouterr().err
    for useless in (["Καλημέρα"], []):
        with pytest.raises(UsageError, match="none of the phrases"):
            signloom.load(toy_model, phrases=useless)
