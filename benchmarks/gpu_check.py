"""Check each built-in recipe on the best device, on generated data.

    python benchmarks/gpu_check.py [RECIPE]... [--only check|time]

check: a small model trains in mixed precision, is stopped, resumes and translates. Its
translations, and one step's gradient, are compared with the CPU's in float32.
time: each stage's step at full size, with loading. On a CPU the models stay small.

Pretrained weights are random here, and recoloured frames stand in for diffusion edits.
"""

import argparse
import json
import os
import sys
import time
import traceback
import warnings
from collections import Counter
from contextlib import redirect_stderr, suppress
from functools import cache
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import psutil
import torch
from PIL import Image

import signloom
from signloom.augment.edit.folder import EditFolder
from signloom.corpus.clip import Clip
from signloom.corpus.split import Split
from signloom.corpus.synthetic import drawing, make_signer, perform
from signloom.corpus.synthetic.language import random_sentence
from signloom.corpus.table import read_corpus, write_corpus
from signloom.media.source import Source
from signloom.models import folder as model_folder
from signloom.models.device import best_device
from signloom.pose import skeleton
from signloom.training.distributed import ProcessGroup
from signloom.training.recipe import built_in_recipes, load_recipe
from signloom.training.run import Run
from signloom.training.run_folder import Checkpoint
from signloom.training.train import fit_recipe

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import tiny_models

ON_GPU = best_device().type == "cuda"
FEW_CLIPS = 6
TIMED_S = 2.0
LEAST_COSINE, MOST_LOSS_GAP, MOST_STATE_GAP = 0.9, 0.03, 0.03
HOME = TemporaryDirectory(prefix="gpu-check-")
HOLISTIC_STARTS = {"body": 0, "face": 33, "left_hand": 501, "right_hand": 522}


@cache
def corpus(video, count):
    """Arrays and folders of frames, which need no video library."""
    home, clips, rng = Path(HOME.name) / f"clips-{video}-{count}", [], np.random.default_rng(0)
    home.mkdir()
    places = [
        HOLISTIC_STARTS[part] + (int(name) if part == "face" else i - skeleton.PARTS[part].start)
        for i, (part, name) in enumerate(skeleton.POINTS)
    ]
    for index in range(count):
        sentence, number, path = random_sentence(rng), index % 3 + 1, home / f"{index}"
        signer = make_signer(number)
        track = perform(sentence, drawing.as_cartoon(signer), index, drawing.VIDEO_PX)
        points = np.full((len(track.points), 543, 2), np.nan, np.float32)
        points[:, places] = track.points
        np.save(path.with_suffix(".npy"), points)
        pictures = drawing.draw(track, drawing.make_appearance(number, 0)) if video else ()
        for frame, picture in enumerate(pictures):
            for folder, shown in (path, picture), (path.with_suffix(".edit"), picture[..., ::-1]):
                folder.mkdir(exist_ok=True)
                Image.fromarray(shown).save(folder / f"{frame:04}.bmp")
        source = Source(path if video else path.with_suffix(".npy"), fps=track.fps)
        clips.append(Clip(str(index), source, sentence.text, sentence.gloss, signer.name))
    lines = [json.dumps({"text": c.text, "paraphrases": [f"So {c.text}"]}) + "\n" for c in clips]
    (home / "paraphrases.jsonl").write_text("".join(lines))
    write_corpus(home / "clips.csv", clips)
    return home / "clips.csv"


@cache
def language_model(full_size):
    sizes = tiny_models.MBART_LARGE if full_size else {}
    return str(
        tiny_models.language_model(Path(HOME.name) / f"mbart-{full_size}", weights=False, **sizes)
    )


def arguments(name, full_size):
    """For `signloom.train`."""
    recipe = load_recipe(name)
    video, overrides = recipe.input.needs_video, {"recombination.after": 0}
    table = corpus(video, (32 if video else 256) if full_size else FEW_CLIPS)
    if not full_size:
        overrides |= {"batch_size": 3} | ({"input.size": 32, "input.fps": 5} if video else {})
    elif not video:
        overrides |= {"batch_size": 64 if recipe.members == "auto" else 32}
    if hasattr(recipe.encoder, "weights"):
        overrides["encoder.weights"] = "random"
    if hasattr(recipe.decoder, "weights"):
        overrides |= {"decoder.weights": "random", "decoder.name": language_model(full_size)}
        overrides["decoder.language"] = "en_XX"
    return {
        "corpus": table,
        "recipe": name,
        "overrides": overrides,
        "paraphrases": table.with_name("paraphrases.jsonl") if recipe.has_paraphrases else None,
        "edits": table.parent if video and recipe.has_views else None,
    }


def trainers(corpus, recipe, overrides, paraphrases, edits, last_only=False):
    chosen = fit_recipe(load_recipe(recipe, overrides), paraphrases, edits)
    split, group = (
        Split(read_corpus(corpus).clips, [], [], ""),
        ProcessGroup(chosen.mixed_precision),
    )
    run = Run("", split, chosen, group, paraphrase_file=paraphrases, edits=edits)
    train, _ = run.datasets()
    model = run.model(train)
    for stage in list(chosen.stages)[-1 if last_only else 0 :]:
        yield run.trainer(model, train, stage)


def on_cpu():
    return patch.dict(os.environ, SIGNLOOM_DEVICE="cpu")


def one_gradient(options, **overrides):
    """In eval mode: dropout differs by device, and untrained batch norms magnify rounding."""
    [trainer] = trainers(
        **options | {"overrides": options["overrides"] | overrides}, last_only=True
    )
    trainer.model.eval()
    loss = trainer.gradients(0, trainer.load(0))["translation"]
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in trainer.parameters]
    return float(loss), torch.cat([gradient.flatten() for gradient in gradients]).double().cpu()


def check(name):
    options, output = arguments(name, full_size=False), Path(HOME.name) / f"model-{name}"
    loss, gradient = one_gradient(options)
    with on_cpu():
        cpu_loss, cpu_gradient = one_gradient(options, mixed_precision=False)
    gap, cosine = (
        abs(loss / cpu_loss - 1),
        float(torch.cosine_similarity(gradient, cpu_gradient, 0)),
    )

    options["overrides"] |= {"steps": 4, "checks": 2, "search.beams": 2}
    options |= {"output": output, "test_signers": ["signer-1"], "dev_signers": ["signer-2"]}
    save, said = Checkpoint.save, StringIO()

    def save_and_stop(state, path):
        save(state, path)
        raise InterruptedError

    with redirect_stderr(said):
        with patch.object(Checkpoint, "save", save_and_stop), suppress(InterruptedError):
            signloom.train(**options)
        result = signloom.train(**options)
    assert "Resuming at step" in said.getvalue() and not result.problems, said.getvalue()

    sources, states, texts = [clip.source for clip in result.split.test], [], []
    for device in best_device(), torch.device("cpu"):
        model = model_folder.load(output, device)
        encoded = model.encode(model.settings.input.open(sources).batch(range(len(sources))))
        states.append(encoded[0].states[encoded[0].mask].cpu())
        texts.append([reading.sentences[0] for reading in model.read(encoded)])
    state_gap = float((states[0] - states[1]).norm() / states[1].norm())
    same = sum(one == other for one, other in zip(*texts, strict=True))
    print(
        f"{name}: trained, resumed and translated. Against the CPU: loss off by {gap:.2%}, "
        f"gradient cosine {cosine:.4f}, states off by {state_gap:.2%}, {same} of {len(sources)} "
        "sentences the same."
    )
    assert gap < MOST_LOSS_GAP and cosine > LEAST_COSINE and state_gap < MOST_STATE_GAP


def take_steps(trainer, steps):
    """Seconds for each step."""
    started = time.perf_counter()
    for step, batches in zip(steps, trainer.load_ahead(steps), strict=True):
        trainer.step(step, 10**6, batches)
    trainer.wait()
    return (time.perf_counter() - started) / len(steps)


def waits(trainer):
    """Where one step waits for the GPU."""
    batches = trainer.load(0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            trainer.step(0, 10**6, batches)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    found = [each for each in caught if "called a synchronizing" in str(each.message)]
    return Counter(f"{Path(each.filename).name}:{each.lineno}" for each in found)


def busy_seconds(trainer, steps):
    """The GPU's own time for each step. Profiling slows the host, so its wall time is not used."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        take_steps(trainer, steps)
    events = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    return sum(event.device_time_total for event in events) / 1e6 / len(steps)


def time_steps(name):
    for trainer in trainers(**arguments(name, full_size=ON_GPU)):
        trainer.step(0, 10**6, next(trainer.batches(0, 9)))
        count = min(max(round(TIMED_S / take_steps(trainer, range(1, 2))), 3), 40) if ON_GPU else 1
        if ON_GPU:
            torch.cuda.reset_peak_memory_stats()
        steps = range(2, 2 + count)
        seconds, clips = take_steps(trainer, steps), len(trainer.examples.of_step(0))
        figures = f"{psutil.Process().memory_info().rss / 1e9:.1f} GB in the process"
        if ON_GPU:
            memory, found = torch.cuda.max_memory_allocated() / 1e9, waits(trainer)
            busy = busy_seconds(trainer, steps[: 1 if seconds > 0.5 else 4]) / seconds
            figures = f"GPU busy {busy:.0%}, {memory:.1f} GB, {found.total()} waits {dict(found)}"
        print(f"{name}, {trainer.name}: {1000 * seconds:.0f} ms for {clips} clips, {figures}")


def edited(folder, clips, fps):
    return [Source(c.source.path.with_suffix(".edit"), fps=c.source.fps) for c in clips]


@patch.object(EditFolder, "videos", edited)
@patch.object(EditFolder, "identity", lambda *_: "recoloured")
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=list(built_in_recipes()))
    parser.add_argument("--only", choices=["check", "time"])
    chosen, failed = parser.parse_args(), []
    os.environ["SIGNLOOM_CACHE"] = str(Path(HOME.name) / "cache")
    sys.stdout.reconfigure(line_buffering=True)
    print(torch.cuda.get_device_name() if ON_GPU else "CPU", f"with torch {torch.__version__}")
    for part, job in {"check": check, "time": time_steps}.items():
        for name in chosen.recipes if chosen.only in (None, part) else ():
            try:
                job(name)
            except Exception:
                traceback.print_exc(limit=-8, file=sys.stdout)
                failed.append(f"{part} {name}")
    print(f"Failed: {', '.join(failed)}." if failed else "All passed.")
    return bool(failed)


if __name__ == "__main__":
    with HOME:
        sys.exit(main())
