"""A translator as two ONNX files, traced from the functions that `translate` itself runs."""

from itertools import compress, product
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from signloom.exporting.spelling import FreeText, PhraseTree
from signloom.exporting.tracing import Tensors, joined, loop, trace
from signloom.inputs.keypoints import PART_POINTS, KeypointInput
from signloom.models.ctc_search import advance_labels, collapsed, label_costs, label_scores
from signloom.models.decoder import AttentionMasks, TransformerDecoder
from signloom.models.layers import padding_bias
from signloom.models.network import Encoded
from signloom.models.packing import AS_IS, BeamsAsSteps
from signloom.models.search import Search, advance, log_mean
from signloom.pose import extraction, skeleton
from signloom.pose.track import Track
from signloom.text.tokenizer import BOS, PAD
from signloom.translation import activity
from signloom.translation.confidence import REASONS
from signloom.translation.decoding import choose
from signloom.translation.segmentation import pause_frames
from signloom.translation.translator import Translator

_STEPS_AXIS = 3
"""Of attention's keys and values."""
_SPARE_FRAMES = 4
"""Masked frames after a clip, so that the shortest leaves no tensor in the encoder empty."""
_CPU = torch.device("cpu")


def cut_graph(translator: Translator) -> bytes:
    """What the segmenter's loops need to know of some frames, which last at least a pause."""
    segmenter, fps = translator.segmenter, translator.pose_fps

    def cut(inputs: Tensors) -> Tensors:
        points = inputs["points"]
        measured = activity.measure(points, fps, pause_frames(fps))
        results = {
            "trim": segmenter.trim(points, measured),
            "to_search": segmenter.to_search(measured),
            "next_cut": segmenter.next_cut(points, measured, inputs["inner"], inputs["is_last"]),
        }
        return {name: torch.stack([x.long() for x in each]) for name, each in results.items()}

    points = _example_points(4 * pause_frames(fps) + 1)
    example = {"points": points, "inner": torch.tensor(0), "is_last": torch.tensor(False)}
    graph, results = trace(cut, torch.nn.Identity(), example, {"points": 0})
    return joined([graph], example, results)


class TranslatingGraph:
    """One clip's points in, its sentences out: `encode`, `step` in a loop, and `judge`."""

    def __init__(self, translator: Translator) -> None:
        self._translator, self._model = translator, translator.model
        model, listed = translator.model, translator.listed
        self._decoders = [cast(TransformerDecoder, each.decoder) for each in model.networks]
        tokenizer = model.output_tokenizer
        self._text = FreeText(tokenizer)
        self._label_costs = label_costs(len(tokenizer), model.settings.search.gloss_penalty)
        self._phrases = PhraseTree(listed, len(tokenizer)) if listed else None
        self._searches = {"free": translator.search} | ({"listed": listed.search} if listed else {})
        """They share each pass of the decoders, with their beams side by side."""
        self.pieces = (self._phrases or self._text).pieces
        self.reasons, self._refusals, self.notes = _refusals(translator)

    @torch.no_grad()
    def build(self) -> bytes:
        """Any example length above 1 will do. The exporter takes 0 or 1 to be fixed."""
        inputs = {"points": _example_points(67), "decode": torch.tensor(True)}
        graph, known = trace(self.encode, self._model, {"points": inputs["points"]}, {"points": 0})
        decodes = self._model.settings.decodes
        start, step = (self._start, self.step) if decodes else (self._start_labels, self.label_step)
        first = start(0)
        signs = {name: known[name] for name in known if name.startswith("signs_")}
        example = signs | start(3)
        axis = _STEPS_AXIS if decodes else 1
        axes = {name: axis for name in example if name.startswith(("signs_", "past_"))}
        search = loop(trace(step, self._model, example, axes)[0], first, "decode")

        example = {name: known[name] for name in ("novelty", "parts")}
        if decodes:
            example |= {f"last_{n}": first[n] for n in first if n.startswith(("free_", "listed_"))}
        else:
            last = start(known["signs_mask"].shape[1])
            example |= signs | {f"last_{name}": value for name, value in last.items()}
        axes = dict.fromkeys([*signs, "last_past_labels"], axis)
        judge, results = trace(self.judge, self._model, example, axes)
        return joined([graph, search, judge], inputs, [*results, "sentence_end"])

    def encode(self, inputs: Tensors) -> Tensors:
        points, translator = inputs["points"], self._translator
        frames = torch.full((), points.shape[0])
        raw = functional.pad(points, (0, 0, 0, 0, 0, _SPARE_FRAMES))[None]
        mask = torch.arange(raw.shape[1])[None] < frames
        signs = cast(KeypointInput, self._model.settings.input).normalised(raw, mask)
        encoded = [network.encode(signs) for network in self._model.networks]

        seen = points[..., 0].isfinite().any(0)
        parts = torch.stack([seen[part].any() for part in PART_POINTS.values()])
        results = {"novelty": translator.calibration.novelty(encoded[0]), "parts": parts}
        end = frames * 0
        if translator.segmenter.find_end:
            end = translator.sentence_end(encoded, frames) * (self._refusal(parts) == 0)
        results["sentence_end"] = end
        if not self._model.settings.decodes:
            scores = label_scores(encoded, self._model.settings.search.gloss_penalty)
            return results | {"signs_scores": scores, "signs_mask": encoded[0].mask}
        for n, (decoder, memory) in enumerate(zip(self._decoders, encoded, strict=True)):
            results[f"signs_{n}_bias"] = padding_bias(memory.mask)
            for i, keys_and_values in enumerate(decoder.sign_keys_and_values(memory)):
                results[f"signs_{n}_{i}"] = keys_and_values
        return results

    def _start(self, past_tokens: int) -> Tensors:
        rows = sum(settings.beams for settings in self._searches.values())
        state = {"token": torch.full((rows,), BOS)}
        for n, decoder in enumerate(self._decoders):
            # Only the shapes matter. One step is added and dropped, as there may be none.
            memory = Encoded(torch.zeros(rows, past_tokens + 1, decoder.width), torch.ones(()))
            for i, shaped in enumerate(decoder.sign_keys_and_values(memory)):
                state[f"past_{n}_{i}"] = shaped[:, :, :, 1:]
        for name, settings in self._searches.items():
            search = Search.start(1, settings.beams, self._model.most_tokens, _CPU)
            state |= _named(name, search)
        if self._phrases:
            state["node"] = torch.zeros(self._searches["listed"].beams, dtype=torch.long)
        return state

    def step(self, state: Tensors) -> Tensors:
        count, beams = state["past_0_0"].shape[_STEPS_AXIS], state["token"].shape[0]
        logits, pasts = [], {}
        for n, decoder in enumerate(self._decoders):
            masks = AttentionMasks(None, AS_IS, state[f"signs_{n}_bias"], BeamsAsSteps(beams))
            states = decoder.embed(state["token"][:, None], count)
            for i, layer in enumerate(decoder.layers):
                past, signs = state[f"past_{n}_{i}"], state[f"signs_{n}_{i}"]
                states, pasts[f"past_{n}_{i}"] = layer(states, past, signs, masks)
            logits.append(decoder.logits(states[:, 0]))
        following = log_mean(logits)

        after: Tensors = {}
        steps, rows, first_row = [], [], 0
        for name, settings in self._searches.items():
            own = following[first_row : first_row + settings.beams]
            tree = self._phrases if name == "listed" else None
            if tree:
                children = tree.children(state["node"])
                own = own + tree.bonuses(children)
            search, number = _search(name, state), torch.full((), count)
            step = advance(search, own[None], number, settings, self._model.longest_sentence)
            steps.append(step)
            if tree:
                after["node"] = children[step.parents[0], step.tokens[0]]
            after |= _named(name, step.search)
            rows.append(step.parents[0] + first_row)
            first_row += settings.beams
        after["token"] = torch.cat([step.tokens[0] for step in steps])
        after |= {name: past.index_select(1, torch.cat(rows)) for name, past in pasts.items()}
        is_open = torch.cat([step.is_open for step in steps]).any()
        return {"is_open": is_open} | {f"next_{name}": value for name, value in after.items()}

    def _start_labels(self, past_steps: int) -> Tensors:
        paths = torch.zeros(len(self._label_costs), past_steps, dtype=torch.long)
        return {"totals": -self._label_costs[None], "past_labels": paths}

    def label_step(self, state: Tensors) -> Tensors:
        """For a model with no trained decoder. Each label carries the best path that ends in it."""
        paths, scores = state["past_labels"], state["signs_scores"]
        number = torch.full((1,), paths.shape[1])
        emissions = scores.index_select(1, number)[:, 0]
        totals, leader, switched = advance_labels(state["totals"], emissions, self._label_costs)
        labels = torch.arange(paths.shape[0])
        paths = torch.cat([paths[leader.where(switched, labels)[0]], labels[:, None]], 1)
        is_open = number[0] + 1 < scores.shape[1]
        return {"is_open": is_open, "next_totals": totals, "next_past_labels": paths}

    def judge(self, known: Tensors) -> Tensors:
        def found(name: str) -> tuple[Tensor, Tensor, Tensor]:
            if self._model.settings.decodes:
                search = _search(f"last_{name}", known)
                return search.found_tokens, search.found_log_probabilities, search.finished
            scores, best = known["signs_scores"], known["last_totals"].argmax(1)
            # There is no path yet where `decode` is False.
            path = functional.pad(known["last_past_labels"][best], (0, scores.shape[1]))
            labels, total = collapsed(path[:, : scores.shape[1]], scores, known["signs_mask"])
            return labels[None], total[None], torch.ones(1, dtype=torch.bool)

        tokens, free = self._text.candidates(*found("free"))
        phrases = None
        if self._phrases:
            tokens, phrases = self._phrases.candidates(*found("listed"))
        evidence, shown = choose(free, phrases)
        verdict = self._translator.calibration.judge(evidence, known["novelty"], bool(phrases))
        refusal = self._refusal(known["parts"])
        is_shown = (shown[0] >= 0) & verdict.answered & (refusal == 0)
        return {
            "sentences": tokens[0, shown[0].clamp(min=0)].where(is_shown[:, None], PAD),
            "confidence": verdict.confidence[0],
            "reason": verdict.reason[0].where(refusal == 0, refusal),
        }

    def _refusal(self, parts: Tensor) -> Tensor:
        """An index into `reasons`, or 0 if the model can read a clip with these parts."""
        combinations = torch.tensor(list(product((0, 1), repeat=len(PART_POINTS))))
        return ((combinations == parts.long()).all(1) * self._refusals).sum()


def _refusals(translator: Translator) -> tuple[list[str | None], Tensor, tuple[str, ...]]:
    """What the model's input says of a clip with each combination of parts, and its notes."""
    tracks = []
    for present in product((False, True), repeat=len(PART_POINTS)):
        points = np.full((2, len(skeleton.POINTS), 2), np.nan, np.float32)
        for part in compress(PART_POINTS.values(), present):
            points[:, part] = 1
        tracks.append(Track(points, translator.pose_fps, extraction.LAYOUT.estimator))
    clips = cast(KeypointInput, translator.model.settings.input).open_tracks(tracks)
    reasons = [*REASONS, *dict.fromkeys(map(str, clips.errors.values()))]
    said = [str(clips.errors[n]) if n in clips.errors else None for n in range(len(tracks))]
    notes = clips.notes.get(len(tracks) - 1, ())
    return reasons, torch.tensor([reasons.index(each) for each in said]), notes


def _named(name: str, search: Search) -> Tensors:
    return {f"{name}_{field}": value for field, value in search._asdict().items()}


def _search(name: str, state: Tensors) -> Search:
    return Search(*(state[f"{name}_{field}"] for field in Search._fields))


def _example_points(frames: int) -> Tensor:
    return torch.rand(frames, len(skeleton.POINTS), 2, generator=torch.Generator().manual_seed(0))
