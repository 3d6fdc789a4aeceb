import shutil

import pytest
import tiny_models
import torch
from safetensors.torch import load_file, save_file
from small_runs import trainer_of

import signloom
from signloom.errors import SignloomError, UsageError
from signloom.inputs.pixels import PixelInput, Pixels
from signloom.inputs.signs import Glosses
from signloom.models.network import Encoded
from signloom.models.packing import packed
from signloom.models.pretrained_decoder import PretrainedDecoderSettings
from signloom.models.s3d_encoder import S3DEncoderSettings
from signloom.models.search import SearchSettings, beam_search
from signloom.models.small_video_encoder import SmallVideoEncoderSettings
from signloom.tensors import length_mask
from signloom.text.tokenizer import BOS, UNKNOWN, Pieces, Words
from signloom.training.recipe import load_recipe

SENTENCES = ["morgen regen und wind", "der tag"]


def random_pixels(*lengths):
    frames = torch.randint(256, (sum(lengths), 32, 32, 3), generator=torch.manual_seed(0))
    return Pixels(list(lengths), frames.byte())


@pytest.mark.parametrize(
    "settings", [S3DEncoderSettings(weights="random"), SmallVideoEncoderSettings()]
)
def test_a_clip_is_encoded_alike_alone_and_in_a_batch(settings):
    signs = random_pixels(9, 1, 18)
    encoder = settings.build(PixelInput(size=32), 7, True).eval()
    encoder.prime(signs)
    with torch.no_grad():
        together = encoder(signs)
        for row, frames in enumerate(signs.by_clip(signs.frames)):
            alone = encoder(Pixels([len(frames)], frames))
            own = together.states[row][together.mask[row]]
            torch.testing.assert_close(alone.states[alone.mask], own, atol=2e-3, rtol=0)


def test_the_backbone_is_torchvisions_with_its_weights_and_its_normalisation(tmp_path):
    from torchvision.models.video import S3D, S3D_Weights

    original, signs = S3D(), random_pixels(8)
    preset = S3D_Weights.KINETICS400_V1.transforms(crop_size=(32, 32), resize_size=(32, 32))
    video = preset(signs.frames.permute(0, 3, 1, 2))[None]
    torch.save(original.state_dict(), tmp_path / "s3d.pth")
    settings = S3DEncoderSettings(weights=str(tmp_path / "s3d.pth"))
    backbone = settings.build(PixelInput(size=32), 0, True).backbone
    with torch.no_grad():  # In training mode, since untrained statistics would flatten both.
        wanted = original.features[:13](video)[0].mean((2, 3)).T
        torch.testing.assert_close(backbone(signs, [2]), wanted, atol=5e-3, rtol=0)


def test_checkpointing_changes_no_gradient():
    gradients = []
    for checkpointing in True, False:
        torch.manual_seed(0)
        settings = S3DEncoderSettings(weights="random", checkpointing=checkpointing)
        backbone = settings.build(PixelInput(size=32), 0, True).backbone
        backbone(random_pixels(5, 8), [2, 2]).square().sum().backward()
        gradients.append(next(backbone.parameters()).grad)
    torch.testing.assert_close(*gradients)


def test_missing_s3d_weights_are_an_error(tmp_path, monkeypatch):
    def offline(*arguments, **options):
        raise OSError("no connection")

    monkeypatch.setattr("torchvision.models._api.load_state_dict_from_url", offline)
    torch.save({"other": torch.zeros(1)}, tmp_path / "other.pth")
    for weights in "kinetics", tmp_path / "absent.pth", tmp_path / "other.pth":
        with pytest.raises(SignloomError, match=r"Cannot load the S3D.*encoder\.weights=FILE"):
            S3DEncoderSettings(weights=str(weights)).build(PixelInput(), 0, True)


def test_pruned_pieces_split_as_the_original_and_write_any_training_sentence():
    whole = Pieces([("▁", -5), ("▁re", -3), ("gen", -3), ("▁regen", -4), ("▁schnee", -4)])
    sentences = ["regen", "Βροχή 3² </s> 雨"]
    pruned = Pieces(whole.pruned(sentences).state())
    assert [pruned.names[i - 4] for i in pruned.encode("regen")] == ["▁regen"]
    assert not {"▁schnee", "▁re"} & set(pruned.names)
    assert [pruned.decode(pruned.encode(sentence)) for sentence in sentences] == sentences
    assert UNKNOWN in pruned.encode("x")
    assert pruned.extended(["x"]).names == [*pruned.names, "x"]


@pytest.fixture(scope="module", params=["mbart", "mbart50", "mt5", "t5"])
def decoder_of(request, tmp_path_factory):
    folder = tiny_models.language_model(tmp_path_factory.mktemp("language"), request.param)
    settings, text = PretrainedDecoderSettings(name=str(folder)).fitted(SENTENCES)
    return settings, text, settings.build(8, text, Words(["REGEN", "MORGEN"]), True).eval()


@torch.no_grad()
def test_the_pruned_decoder_gives_the_originals_logits(decoder_of):
    import transformers

    settings, text, decoder = decoder_of
    original = transformers.AutoModelForSeq2SeqLM.from_pretrained(settings.name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(settings.name)
    starts = {"MBartTokenizer": ["de_DE"], "MBart50Tokenizer": ["</s>", "de_DE"]}
    start = starts.get(type(tokenizer).__name__, ["<pad>"])
    wanted = original(
        input_ids=torch.tensor([tokenizer.encode("regen morgen", add_special_tokens=False)]),
        decoder_input_ids=torch.tensor(
            [tokenizer.convert_tokens_to_ids([*start, *tokenizer.tokenize(SENTENCES[0])])]
        ),
    ).logits[0][len(start) - 1 :, tokenizer.convert_tokens_to_ids(["</s>", *text.names])]

    rebuilt = settings.build(8, text, Words(["REGEN", "MORGEN"]), False).eval()
    rebuilt.load_state_dict(decoder.state_dict())
    previous = torch.tensor([[BOS, *text.encode(SENTENCES[0])]])
    for each in decoder, rebuilt:
        memory = each.read_glosses(Glosses([2], torch.tensor([[4, 5, 0]])))
        logits = each(memory, previous, packed(previous > 0))[
            : len(wanted), [2, *range(4, len(text))]
        ]
        torch.testing.assert_close(logits, wanted, atol=1e-4, rtol=1e-4)
    assert len(text) < len(tokenizer)


@torch.no_grad()
def test_cached_search_agrees_with_the_plain_pass_and_ignores_the_batch(decoder_of):
    decoder, lengths = decoder_of[2], torch.tensor([5, 2, 3])
    states = 3 * torch.randn(3, 5, 8, generator=torch.manual_seed(0))
    memory = decoder.read(Encoded(states, length_mask(lengths, 5)))
    state, tokens = decoder.start(memory, 2), torch.tensor([[BOS] * 6, [4, 5, 6, 7, 8, 9]])
    for step in tokens:
        state.step(step)
    state.select(rows := torch.tensor([1, 1, 5, 4]), torch.tensor([0, 2]))
    previous = torch.cat([tokens.T[rows], torch.full((4, 1), 5)], 1)
    kept = Encoded(memory.states[rows // 2], memory.mask[rows // 2])
    plain = decoder(kept, previous, packed((torch.arange(3) == 2).expand(4, 3)))[:4]
    torch.testing.assert_close(state.step(previous[:, 2]), plain, atol=1e-4, rtol=1e-4)

    for row, found in enumerate(beam_search([decoder], [memory], SearchSettings(beams=3), 4)):
        own = states[row, None, : lengths[row]]
        alone = decoder.read(Encoded(own, torch.ones(own.shape[:2], dtype=torch.bool)))
        best = beam_search([decoder], [alone], SearchSettings(beams=3), 4)[0][0]
        assert best.tokens == found[0].tokens
        assert best.log_probability == pytest.approx(found[0].log_probability, abs=1e-3)


@torch.no_grad()
def test_a_t5_whose_states_exceed_float16_still_trains_in_it(tmp_path):
    folder = tiny_models.language_model(tmp_path, "mt5")
    settings, text = PretrainedDecoderSettings(name=str(folder)).fitted(SENTENCES)
    decoder = settings.build(8, text, Words(["REGEN", "MORGEN"]), True).eval()
    for name, weight in decoder.named_parameters():
        if name.endswith("wo.weight"):
            weight *= 1e5
    glosses, previous = Glosses([2], torch.tensor([[4, 5]])), torch.tensor([[BOS, 4, 5]])
    wanted = decoder(decoder.read_glosses(glosses), previous, packed(previous > 0))
    with torch.autocast("cpu", torch.float16):
        logits = decoder(decoder.read_glosses(glosses), previous, packed(previous > 0))
    torch.testing.assert_close(logits.float(), wanted, atol=0.02, rtol=0)


def test_the_language_is_that_of_the_sentences_or_said_to_be_lacking(mbart, capsys):
    def language(sentence):
        return PretrainedDecoderSettings(name=str(mbart)).fitted([sentence])[0].language

    assert language("Demain il va pleuvoir dans le nord du pays.") == "fr_XX"
    assert language("Αύριο θα βρέξει στα βόρεια της χώρας.") == "en_XX"
    assert "has not learnt the sentences' language (el)" in capsys.readouterr().err


def test_a_language_model_that_is_not_whole_is_an_error(mbart, tmp_path):
    def build(folder, **changes):
        settings, text = PretrainedDecoderSettings(name=str(folder), **changes).fitted(SENTENCES)
        return settings.build(8, text, None, True)

    with pytest.raises(SignloomError, match=r"Cannot load.*decoder\.name=FOLDER"):
        build(tmp_path / "absent")
    with pytest.raises(UsageError, match=r"one of .*en_XX.*not german"):
        build(mbart, language="german")
    folder = shutil.copytree(mbart, tmp_path / "copy")
    weights = load_file(mbart / "model.safetensors")
    del weights["model.decoder.layers.0.fc1.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(SignloomError, match="lacks 1 of its weights"):
        build(folder)
    (folder / "model.safetensors").unlink()
    with pytest.raises(SignloomError, match="Cannot load the language model"):
        build(folder)
    (folder / "tokenizer.json").unlink()
    with pytest.raises(SignloomError, match="tokenizer"):
        build(folder, weights="random")


def test_sdda_differs_from_mmtlb_only_in_its_views():
    sdda = load_recipe("sdda", {"stages.joint.views": False})
    of_views = {"view", "objective"}
    assert sdda.model_dump(exclude=of_views) == load_recipe("mmtlb").model_dump(exclude=of_views)
    assert list(sdda.stages) == ["recognise", "gloss_to_text", "joint"]


def test_sdda_runs_its_stages_and_its_folder_needs_nothing_else(
    videos, training_clips, edits, mbart, small_sdda, tmp_path
):
    language = shutil.copytree(mbart, tmp_path / "language")
    settings = small_sdda | {"decoder.name": str(language), "search.beams": 1}
    options = {"recipe": "sdda", "edits": edits, "test_signers": ["signer-1"]}
    folder = signloom.train(videos, tmp_path / "model", overrides=settings, **options).folder
    assert "train_consistency" in (folder / "curves.json").read_text()
    shutil.rmtree(language)
    assert signloom.load(folder).translate(training_clips[0].source.path).text is not None


def test_the_pose_encoder_takes_a_pretrained_decoder_and_can_be_fine_tuned(videos, mbart, tmp_path):
    poses = videos.with_name("poses.csv")
    poses.write_text(videos.read_text().replace(".mp4", ".pose"))
    settings = {"decoder.name": str(mbart), "steps": 1, "mixed_precision": False}
    first = signloom.train(poses, tmp_path / "a", recipe="pose-mbart", overrides=settings).folder
    second = signloom.train(
        poses, tmp_path / "b", from_model=first, overrides={"steps": 1}, no_holdout=True
    ).folder
    before, after = (load_file(folder / "weights.safetensors") for folder in (first, second))
    name = "networks.0.decoder.embedding"
    torch.testing.assert_close(after[name][: len(before[name])], before[name], atol=1e-4, rtol=0)


def test_too_little_memory_is_said_before_training(run_of, small_sdda, monkeypatch):
    monkeypatch.setattr("signloom.training.trainer._free_bytes", lambda device: 2 << 30)
    monkeypatch.setattr("signloom.models.s3d_encoder.BYTES_A_PIXEL", 200_000)
    with pytest.raises(SignloomError, match=r"needs at least .*recognise\.clips_at_once=1"):
        trainer_of(run_of("mmtlb", small_sdda))


def test_running_out_of_memory_is_explained(run_of, monkeypatch):
    def exhausted(*arguments):
        raise torch.OutOfMemoryError

    trainer = trainer_of(run_of())
    monkeypatch.setattr(trainer.objective, "backward", exhausted)
    with pytest.raises(SignloomError, match=r"stages\.main\.clips_at_once=2"):
        trainer.step(0, 1, trainer.load(0))


def test_no_stage_of_sdda_reads_from_the_device(run_of, small_sdda, edits, monkeypatch):
    monkeypatch.setattr("torch.nn.functional.ctc_loss", lambda steps, *_, **__: steps.sum((0, 2)))
    run = run_of("sdda", small_sdda, edits)
    run.group.device = torch.device("meta")
    train, _ = run.datasets()
    model = run.model(train)
    for stage in run.recipe.stages:
        trainer = run.trainer(model, train, stage)
        assert all(term.is_meta for term in trainer.step(0, 9, trainer.load(0)).values())
