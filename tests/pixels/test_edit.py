import inspect
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tiny_models
import torch
from PIL import Image
from typer.testing import CliRunner

import signloom
from signloom.augment import mask
from signloom.augment.edit.folder import EditFolder, EditSettings
from signloom.augment.edit.painter import PIPELINES, PROMPT, TRAITS, Painter, draw_prompt
from signloom.cli.main import app
from signloom.corpus.table import read_corpus, write_corpus
from signloom.errors import SignloomError, UsageError
from signloom.media.frames import read_frames
from signloom.media.source import Crop

SETTINGS = EditSettings(steps=2)
FRAMES = torch.randint(256, (3, 31, 26, 3), generator=torch.manual_seed(0)).byte()
PROTECTED = mask.protected_pixels(torch.tensor([[[0.2, 0.3, 0.55, 0.7]]] * 3), 31, 26)
SEEDS = [[0], [1], [2]]


def records(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("clips/*.json"))]


@pytest.fixture
def one_clip(training_clips, tmp_path):
    """A span and an odd-sided crop of a longer video."""
    clip = training_clips[0]
    source = replace(clip.source, start_s=0.3, end_s=1.5, crop=Crop(0, 0, 84, 96))
    write_corpus(tmp_path / "one.csv", [replace(clip, source=source)])
    return {"corpus": tmp_path / "one.csv", "test_signers": None, "no_holdout": True}


def test_protected_pixels_are_the_originals_and_a_frame_does_not_depend_on_its_batch(pipeline):
    painter = Painter(str(pipeline), SETTINGS)
    painted, faults = painter.paint(FRAMES, PROTECTED, SEEDS)
    protected = PROTECTED.expand_as(FRAMES)
    assert painter.size == 32
    assert faults == [None] * 3
    assert torch.equal(painted[protected], FRAMES[protected])
    assert (painted != FRAMES)[~protected].float().mean() > 0.9
    alone, reseeded = (painter.paint(FRAMES[1:2], PROTECTED[:1], [s])[0] for s in ([1], [7]))
    assert (alone.int() - painted[1]).abs().max() <= 1
    assert (reseeded.int() - painted[1]).abs().max() > 5


@pytest.mark.parametrize(("bias", "fault"), [(-100, "black"), (np.nan, "nan")])
def test_spoiled_frames_are_rejected_and_a_run_of_them_stops(bias, fault, edit, tmp_path):
    model = tiny_models.diffusion_pipeline(tmp_path / "model", bias)
    with pytest.raises(SignloomError, match=f"The first 3 edits failed.*{fault}"):
        edit(tmp_path / "edits", model=model, settings={"fps": 1})
    assert not list(tmp_path.glob("edits/clips/*.mp4"))


def test_clips_that_fail_again_do_not_stop_a_resumed_run(edit, edits, tmp_path, monkeypatch):
    folder = shutil.copytree(edits, tmp_path / "edits")
    for record in sorted(folder.glob("clips/*.json"))[:3]:
        record.unlink()
    monkeypatch.setattr(Painter, "paint", lambda _, frames, *rest: (frames, ["nan"] * len(frames)))
    report = edit(folder)
    assert (report.edited, len(report.problems)) == (1, 3)


def test_filtered_frames_stay_as_they_were_and_are_counted(edit, one_clip, tmp_path, monkeypatch):
    from diffusers import StableDiffusionInpaintPipeline

    def flag_first(self, images, device, dtype):
        return images, [index == 0 for index in range(len(images))]

    monkeypatch.setattr(StableDiffusionInpaintPipeline, "run_safety_checker", flag_first)
    report = edit(tmp_path / "edits", settings={"batch_size": 3}, **one_clip)
    assert report.rejected == {"filtered": 2}
    (clip,) = read_corpus(one_clip["corpus"]).clips
    (video,) = EditFolder(tmp_path / "edits").videos([clip], 5)
    original, edited = (np.stack(list(read_frames(s, 5, 24))) for s in (clip.source, video))
    assert original.shape == edited.shape == (6, 24, 21, 3)
    distances = np.abs(original.astype(int) - edited).mean((1, 2, 3))
    assert distances[[0, 3]].max() < distances[[1, 2, 4, 5]].min() / 2


def test_only_training_clips_are_edited_and_all_is_marked(edits, training_clips):
    assert {record["id"] for record in records(edits)} == {clip.id for clip in training_clips}
    assert all(record["synthetic"] and len(record["prompts"]) == 1 for record in records(edits))
    assert len({record["prompts"][0] for record in records(edits)}) == 4
    assert len(list(edits.glob("clips/*.synthetic.mp4"))) == 4
    assert Image.open(edits / "contact-sheet.png").height > 4 * 192


def test_the_papers_setting_draws_a_prompt_for_each_frame(edit, one_clip, tmp_path):
    edit(tmp_path / "edits", settings={"appearance": "frame"}, **one_clip)
    assert len(records(tmp_path / "edits")[0]["prompts"]) == 6


def test_a_dry_run_estimates_and_writes_nothing(edit, one_clip, tmp_path):
    report = edit(tmp_path / "edits", dry_run=True, **one_clip)
    assert (report.clips_to_edit, report.frames_to_edit) == (1, 6)
    assert report.estimated_s > 0
    assert 500 < report.estimated_bytes < 20_000
    assert not (tmp_path / "edits").exists()


def test_the_command_reports_what_is_there(edits, videos, pipeline):
    settings = [f"--set={each}" for each in ("fps=5", "size=24", "steps=2", "guidance=0")]
    arguments = ["edit", videos, "-o", edits, "--model", pipeline, "--test-signer", "signer-1"]
    result = CliRunner().invoke(app, [*map(str, arguments), *settings])
    assert result.exit_code == 0
    assert result.stdout.startswith("4 of 4 training clips have a synthetic edit.")


def test_resumed_and_shared_among_processes_it_gives_the_same_edits(
    edit, edits, training_clips, tmp_path, monkeypatch
):
    folder = shutil.copytree(edits, tmp_path / "edits")
    lost, damaged = EditFolder(folder).videos(training_clips[:2], 5)
    lost.path.unlink()
    damaged.path.write_bytes(damaged.path.read_bytes()[:500])
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        report = edit(folder)
        assert (report.clips, report.clips_to_edit, report.edited) == (4, 1, 3 + int(rank))
    for pair in zip(
        *(EditFolder(f).videos(training_clips, 5) for f in (folder, edits)), strict=True
    ):
        again, first = (np.stack(list(read_frames(video, 5))).astype(int) for video in pair)
        assert np.abs(again - first).mean() < 4  # The video encoder is not exactly repeatable.


def test_under_torchrun_only_the_last_process_fails_for_a_bad_clip(
    videos, pipeline, tmp_path, monkeypatch
):
    corpus = shutil.copytree(videos.parent, tmp_path / "corpus") / "clips.csv"
    clips = read_corpus(corpus).clips[:3]
    write_corpus(corpus, clips)
    clips[0].source.path.write_bytes(b"no video")
    clips[2].source.path.with_suffix(".pose").write_bytes(b"no keypoints")
    call = ["edit", corpus, "-o", tmp_path / "edits", "--model", pipeline, "--no-holdout", "--json"]
    call += [f"--set={each}" for each in ("fps=2", "size=24", "steps=2", "guidance=0")]
    monkeypatch.setenv("WORLD_SIZE", "2")
    results = []
    for rank in "0110":  # Each order, and each starts only when the other has ended.
        monkeypatch.setenv("RANK", rank)
        result = CliRunner().invoke(app, list(map(str, call)))
        results.append((result.exit_code, json.loads(result.stdout)))
    assert [(code, report["edited"]) for code, report in results] == [(0, 1), (1, 1)] * 2
    assert [problem["line"] for problem in results[-1][1]["problems"]] == [2, 4]
    assert results[0][1]["problems"] == []


def test_a_retouched_edit_and_a_marked_contact_sheet_are_kept(
    edit, edits, training_clips, tmp_path
):
    folder = shutil.copytree(edits, tmp_path / "edits")
    first, second = (video.path for video in EditFolder(folder).videos(training_clips[:2], 5))
    first.write_bytes(second.read_bytes())
    with pytest.raises(UsageError, match="--overwrite"):
        edit(folder)
    assert first.read_bytes() == second.read_bytes()
    assert edit(folder, overwrite=True).clips_to_edit == 1
    assert first.read_bytes() != second.read_bytes()
    first.unlink()
    (folder / "contact-sheet.png").write_bytes(b"with my notes")
    assert edit(folder).clips_to_edit == 1
    assert (folder / "contact-sheet.png").read_bytes() == b"with my notes"


def test_prompts_describe_the_face_within_clips_77_tokens():
    prompts = [draw_prompt(np.random.default_rng(seed)) for seed in range(50)]
    assert all(re.search("face.*eyes.*nose.*lips", prompt) for prompt in prompts)
    assert {"glasses", "beard"} <= set(re.findall(r"\w+", " ".join(prompts)))
    longest = PROMPT.format(**{name: max(options, key=len) for name, options in TRAITS.items()})
    assert len(re.findall(r"\w+|\S", longest)) < 68  # A few rare words take two tokens.


@pytest.mark.parametrize(
    "kind",
    ["KandinskyPipeline", "KandinskyV22InpaintPipeline", "IFPipeline", "FluxControlPipeline"],
)
def test_an_unsuitable_pipeline_is_refused_before_its_weights_are_read(kind, tmp_path):
    (tmp_path / "model_index.json").write_text(json.dumps({"_class_name": kind}))
    with pytest.raises(UsageError, match=f"is a {kind}.*Stable Diffusion"):
        Painter(str(tmp_path), SETTINGS)


def test_every_accepted_pipeline_takes_our_arguments(pipeline, monkeypatch):
    from diffusers.pipelines.auto_pipeline import AUTO_INPAINT_PIPELINES_MAPPING

    painter, given = Painter(str(pipeline), SETTINGS), {}
    real = painter._pipeline
    monkeypatch.setattr(
        painter, "_pipeline", lambda **inputs: given.update(inputs) or real(**inputs)
    )
    painter.paint(FRAMES, PROTECTED, SEEDS)
    accepted = [
        c for c in AUTO_INPAINT_PIPELINES_MAPPING.values() if PIPELINES.fullmatch(c.__name__)
    ]
    assert len(accepted) == 7
    for each in accepted:
        inspect.signature(each.__call__).bind(None, **given)
        assert "control_image" not in inspect.signature(each.__call__).parameters


def test_a_runs_identity_follows_the_content_of_its_own_edits(edits, training_clips, tmp_path):
    folder = EditFolder(shutil.copytree(edits, tmp_path / "renamed"))
    folder.videos(training_clips, 5)[0].path.unlink()
    assert folder.identity(training_clips) != EditFolder(edits).identity(training_clips)
    assert folder.identity(training_clips[1:]) == EditFolder(edits).identity(training_clips[1:])


def test_edit_refuses_other_settings_a_users_folder_and_a_missing_model(
    edit, edits, videos, tmp_path
):
    with pytest.raises(UsageError, match=r"made with strength=0\.6"):
        edit(edits, settings={"strength": 0.9})
    with pytest.raises(UsageError, match="exists and holds no edits"):
        edit(videos.parent)
    with pytest.raises(SignloomError, match="Cannot load the diffusion model"):
        edit(tmp_path / "edits", model=tmp_path)


def test_training_refuses_edits_that_do_not_fit(run_of, edits, videos, training_clips, tmp_path):
    held_out, settings = read_corpus(videos).clips[:2], {"view.edits": True}
    with pytest.raises(UsageError, match="needs --edits"):
        signloom.train(videos, tmp_path, recipe="sdda")
    with pytest.raises(SignloomError, match="made for another corpus"):
        run_of(settings=settings, edits=edits, clips=held_out).datasets()
    with pytest.raises(SignloomError, match="no edit of 2 of the 6 training clips"):
        run_of(settings=settings, edits=edits, clips=training_clips + held_out).datasets()
    with pytest.raises(UsageError, match="--set fps=4"):
        run_of(settings=settings | {"input.fps": 4}, edits=edits).datasets()
    with pytest.raises(SignloomError, match="holds no edits"):
        run_of(settings=settings, edits=tmp_path).datasets()


def test_an_edit_at_twice_the_rate_lines_up(run_of, edits, tmp_path):
    both = [
        run_of(settings={"view.edits": True, "input.fps": fps}, edits=edits)
        .datasets()[0]
        .view_clips.batch([1])
        for fps in (5, 2.5)
    ]
    assert torch.equal(both[0].frames[::2], both[1].frames)
    assert torch.equal(both[0].edited[::2], both[1].edited)


def test_settings_can_be_a_list_as_for_every_other_verb(videos, tmp_path):
    with pytest.raises(UsageError, match="settings of edit: strength"):
        signloom.edit(videos, tmp_path, model="unused", overrides=["strength=2"])
