"""Against the released Signformer, in float32 on one thread: training, and a beam of 5.

The two sides take turns in one process, so that a drift in the machine's speed cancels. Each
makes its batches as its own code does, from clips that are already normalised.
"""

import time
from functools import partial
from statistics import fmean

import table
import torch
from groups.recipes import first_trainer
from released_signformer import ReleasedSignformer, consecutive, training_batches

import signloom
from signloom.corpus.table import read_corpus
from signloom.inputs.dataset import Dataset
from signloom.training.recipe import load_recipe

TIMED_STEPS, TIMED_SEARCHES = 12, 3
BEAMS = 5


def run(inputs):
    if not inputs.signformer:
        return
    clips = read_corpus(inputs.stitched).clips
    train, test = ([clip for clip in clips if clip.split == name] for name in ("train", "test"))
    trainer, train = first_trainer(load_recipe("signformer", {"mixed_precision": False}), train)
    sentences = [clip.text for clip in train.records]
    released = ReleasedSignformer(inputs.signformer, train.clips.kind.vector_size, sentences)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    if inputs.stitched_model:
        _search(
            signloom.load(inputs.stitched_model), released, Dataset.open(test, train.clips.kind)
        )
    _epoch(trainer, released, train)
    torch.set_num_threads(threads)


def _epoch(trainer, released, train):
    """Some steps, spread evenly from the shortest clips to the longest, stand for all."""
    lengths, steps = train.clips.lengths, trainer.examples.steps_an_epoch

    def frames(indices):
        return sum(lengths[index] for index in indices)

    def our_step(step):
        trainer.step(step, 10 * steps, trainer.load(step))

    def their_step(indices):
        released.step(released.batch(train, indices))

    ours = sorted(range(steps), key=lambda step: frames(trainer.examples.of_step(step)))
    theirs = sorted(training_batches(lengths), key=frames)
    pairs = _spread(list(zip(ours, theirs, strict=True)), TIMED_STEPS)
    costs = [(_cpu_s(our_step, a), _cpu_s(their_step, b)) for a, b in [pairs[0], *pairs]][1:]
    name = f"One epoch of Signformer in float32, from {TIMED_STEPS} of its {steps} steps"
    _compare(name, *(steps * fmean(own) for own in zip(*costs, strict=True)), "2× or more")
    _profile("those steps of ours", lambda: [our_step(step) for step, _ in pairs[1::3]])


def _search(translator, released, test):
    """Ours reads every clip. The peer reads some, into sentences as long as our mean."""
    model, batches = translator.model, consecutive(range(len(test.records)))
    clips = Dataset.open(test.records, model.settings.input).clips
    words = fmean(len(reading.sentences[0].split()) for _, reading in model.read_clips(clips))
    from_files = partial(translator.translate_sources, [clip.source for clip in test.records])

    def padded_frames(indices):
        return len(indices) * max(test.clips.lengths[index] for index in indices)

    def their_search(indices):
        released.search(released.batch(test, indices), BEAMS, round(words) + 1)

    timed = _spread(sorted(batches, key=padded_frames), TIMED_SEARCHES)
    costs = [(_cpu_s(list, model.read_clips(clips)), _cpu_s(their_search, b)) for b in timed]
    ours_s, their_s = (fmean(own) for own in zip(*costs, strict=True))
    their_s *= sum(map(padded_frames, batches)) / fmean(map(padded_frames, timed))
    name = f"{len(test.records)} clips with a beam of {BEAMS}, at {words:.1f} words a sentence"
    _compare(name, ours_s, their_s, "30× or more")
    _compare("The same, with our time from files to cues", _cpu_s(from_files), their_s, "")
    _profile("our encoding and search", lambda: list(model.read_clips(clips)))


def _spread(items, count):
    return [items[len(items) * (2 * n + 1) // (2 * count)] for n in range(count)]


def _cpu_s(function, *arguments):
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def _profile(name, function):
    with torch.profiler.profile() as profile:
        function()
    times = {each.key: each.self_cpu_time_total for each in profile.key_averages()}
    share = (times["aten::mm"] + times["aten::addmm"]) / sum(times.values())
    table.goal(f"The linear layers' matrix products, in {name}", f"{share:.0%}", "")


def _compare(name, ours_s, their_s, aim):
    table.goal(name, f"{their_s / ours_s:.2f}×: {ours_s:.1f} against {their_s:.0f} CPU-s", aim)
