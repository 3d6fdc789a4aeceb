from dataclasses import replace

import numpy as np
import pytest
import torch
from small_runs import TINY

import signloom
from signloom.corpus.clip import Sentence
from signloom.corpus.synthetic import generate
from signloom.corpus.table import read_corpus, write_corpus
from signloom.inputs.dataset import Dataset
from signloom.inputs.keypoints import KeypointInput
from signloom.models import folder
from signloom.text.tokenizer import UNKNOWN, Words
from signloom.training import losses
from signloom.training.distributed import ProcessGroup
from signloom.training.recombination import RecombinationSettings, Recombiner
from signloom.translation.confidence import Calibration


@pytest.fixture(scope="module")
def clips(toy_corpus):
    return [clip for clip in read_corpus(toy_corpus).clips if clip.signer != "signer-1"][::4]


def recombiner(toy_model, clips, unlabelled=(), sentences=(), **settings):
    model, group = folder.load(toy_model, torch.device("cpu")), ProcessGroup(False)
    dataset = replace(Dataset.open(clips, model.settings.input), sentences=sentences)
    model.settings.input.lead_alike(dataset.clips, [clip.signer for clip in clips])
    if unlabelled:
        dataset = replace(dataset, unlabelled=Dataset.open(unlabelled, model.settings.input))
    result = Recombiner(dataset, model, RecombinationSettings(**settings))
    result.update(group, label_others=True)
    return result, model, dataset


def samples(recombiner, clips):
    random = np.random.default_rng(0)
    return [recombiner.sample(i, clip.text, random) for i, clip in enumerate(clips)]


def share_read(model, samples):
    signs = model.settings.input.collate([sample.frames for sample in samples])
    glosses = model.recognise(model.encode(signs))
    return np.mean([gloss == s.gloss for gloss, s in zip(glosses, samples, strict=True)])


def test_a_recombined_clip_is_new_and_shows_the_signs_that_it_claims(toy_model, clips):
    made, model, dataset = recombiner(toy_model, clips, share=1, substitution=1)
    found = samples(made, clips)
    assert np.mean([s.gloss != clip.gloss for s, clip in zip(found, clips, strict=True)]) > 0.3
    for index, sample in enumerate(found):
        assert not np.array_equal(sample.frames, dataset.clips.read(index), equal_nan=True)
    assert share_read(model, found) > 0.6


def test_trimming_takes_only_rest(toy_model, clips):
    made, model, dataset = recombiner(toy_model, clips, share=1e-9, trim=1)
    found = samples(made, clips)
    assert sum(len(sample.frames) for sample in found) < sum(dataset.clips.lengths)
    assert share_read(model, found) > 0.8


def test_a_sentence_without_a_clip_is_built_from_others_signs(toy_model, clips):
    gloss = "TODAY BIRD CUP RED FIND"
    assert gloss not in {clip.gloss for clip in clips}
    sentences = [Sentence("Built.", gloss)] * 100 + [Sentence("Unsigned.", "NO-SUCH-SIGN")] * 99
    made, model, _ = recombiner(toy_model, clips, sentences=sentences, share=1)
    found = samples(made, clips)
    built = [sample for sample in found if sample.target == "Built."]
    assert len(built) > 30 and "Unsigned." not in {sample.target for sample in found}
    assert share_read(model, built) > 0.5


def test_unlabelled_clips_get_their_sentences(toy_model, toy_corpus, clips):
    others = [clip for clip in read_corpus(toy_corpus).clips if clip.signer == "signer-1"][:40]
    bare = [replace(clip, text="", gloss="") for clip in others]
    made, _, _ = recombiner(toy_model, clips, unlabelled=bare)
    guessed = {clip - len(clips): text for clip, text, *_ in made.state_dict()["aligned"]}
    assert len(guessed) > 10
    assert np.mean([others[index].text == text for index, text in guessed.items()]) > 0.7


def test_an_unnamed_unlabelled_clip_is_taught_the_right_way_round(toy_model, toy_corpus, clips):
    others = [clip for clip in read_corpus(toy_corpus).clips if clip.signer == "signer-1"][:20]
    bare = [replace(clip, text="", gloss="", signer=None) for clip in others]
    made, model, dataset = recombiner(toy_model, clips, unlabelled=bare)
    as_filmed, unlabelled = samples(made, clips), dataset.unlabelled.clips
    for index in range(0, len(bare), 2):
        unlabelled.rewrite(index, model.settings.input.turned(unlabelled.read(index)))
    made.update(ProcessGroup(False), label_others=True)
    assert sum(turned for *_, turned in made.state_dict()["aligned"]) > 2
    for one, other in zip(as_filmed, samples(made, clips), strict=True):
        np.testing.assert_array_equal(one.frames, other.frames)


def test_the_face_stays_with_its_sentence():
    kind, face = KeypointInput(), slice(75, None)
    spliced = kind.splice(np.zeros((6, 120, 2)), np.arange(3.0)[:, None, None] + np.ones((120, 2)))
    assert not spliced[:, :75].any()
    assert spliced[:, face, 0].mean(1).tolist() == [1, 1, 2, 2, 3, 3]


def test_the_label_prior_spreads_a_gloss_over_its_sign():
    """Steps 2 to 7 look alike. Plain CTC is content to mark one of them."""

    def marked(prior):
        logits = torch.zeros(1, 10, 5)
        logits[..., 0], logits[0, 4, 4] = 3, 6
        logits.requires_grad_()
        mask = torch.ones(1, 10, dtype=torch.bool)
        losses.ctc(logits, mask, torch.tensor([[4]]), [1], prior)[0].backward()
        return float((logits.softmax(-1) - logits.grad)[0, :, 4].sum().detach())

    assert marked(0) < 1.3 < marked(1)


def test_the_label_prior_puts_a_gloss_where_an_even_pace_would():
    logits, mask = torch.zeros(1, 11, 5, requires_grad=True), torch.ones(1, 11, dtype=torch.bool)

    def at_the_edge(prior):
        loss = losses.ctc(logits, mask, torch.tensor([[4]]), [1], prior)[0]
        return float(0.2 - torch.autograd.grad(loss, logits)[0][0, 0, 4])

    assert at_the_edge(1) < 0.8 * at_the_edge(0)


def test_extra_rows_of_each_kind_train_and_are_counted(toy_corpus, clips, tmp_path, capsys):
    write_corpus(tmp_path / "clips.csv", clips[:30])
    held_out = next(clip for clip in clips[:30] if clip.signer == "signer-3")
    rows = [f"{c.source.path},," for c in (*clips[60:63], held_out)]
    rows += [f"{clips[70].source.path},,NEW-SIGN", f",Quite new words.,{clips[0].gloss}"]
    rows += [",Nobody signed this.,NO-SUCH-SIGN"]
    (tmp_path / "extra.csv").write_text("\n".join(["path,text,gloss", *rows]), "utf-8")
    result = signloom.train(
        tmp_path / "clips.csv",
        tmp_path / "m",
        extra=[tmp_path / "extra.csv"],
        test_signers=["signer-3"],
        overrides=TINY | {"steps": 8},
    )
    extra, model = result.split.extra, folder.load(result.folder)
    assert (len(extra.unlabelled), len(extra.labelled), len(extra.sentences)) == (3, 1, 2)
    assert extra.held_out == 1 and not result.problems
    assert "NEW-SIGN" in model.glosses
    assert model.text.decode(model.text.encode("Quite new words.")) == "Quite new words."
    said = capsys.readouterr().err
    for count in "0 of 3 unlabelled clips", "1 of 1 labelled clip", "1 of 2 sentences":
        assert f"used {count}" in said
    sentence_ends = Calibration.load(result.folder).label_counts[..., 1].sum()
    assert sentence_ends == len(result.split.train)


def test_a_dictionary_does_not_stand_in_for_the_corpus_glosses(clips, tmp_path, capsys):
    write_corpus(tmp_path / "clips.csv", [clips[0], *(replace(c, gloss="") for c in clips[1:4])])
    write_corpus(tmp_path / "extra.csv", [replace(clip, text="") for clip in clips[4:12]])
    options = {"extra": [tmp_path / "extra.csv"], "overrides": TINY}
    model = signloom.train(tmp_path / "clips.csv", tmp_path / "m", **options).folder
    assert folder.load(model).glosses is None and folder.load_provenance(model).clips == 4
    assert "used 0 of 8 labelled clips" in capsys.readouterr().err


@pytest.mark.parametrize("output", ["glosses", "text"])
def test_substitution_writes_only_whole_words_that_the_model_has(toy_model, clips, output):
    clips = [replace(clip, text=clip.gloss) for clip in clips] if output == "glosses" else clips
    made, model, _ = recombiner(toy_model, clips, share=1, substitution=1)
    model.text = Words().extended(clip.text for clip in clips)
    model.settings = model.settings.model_copy(update={"output": output})
    found = samples(made, clips)
    assert sum(s.target != clip.text for s, clip in zip(found, clips, strict=True)) > 20
    assert not any(UNKNOWN in model.text.encode(sample.target) for sample in found)
    assert output == "text" or all(sample.target == sample.gloss for sample in found)


@pytest.mark.acceptance
def test_the_face_alone_can_change_the_sentence(tmp_path):
    """Each four clips have the same hands and body, so without the face 25% is the most."""
    table = generate(tmp_path / "corpus", signers=4, clips_per_signer=60, face_pairs=True)
    assert signloom.train(table, tmp_path / "m", overrides={"steps": 900}).test.exact > 70
