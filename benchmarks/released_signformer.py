"""The model, loss and search of a checkout of EtaEnding/Signformer, on our clips."""

import sys
from contextlib import redirect_stdout
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import torch
import yaml
from torch.nn.utils.rnn import pad_sequence

BATCH = 32
_BATCHES_SORTED_TOGETHER = 100
_UNUSED_IMPORTS = "tensorflow", "torchtext", "torchtext.data", "seaborn"
"""They serve its CTC search, its files and its plots, none of which is timed."""


class ReleasedSignformer:
    def __init__(self, checkout, features, sentences):
        sys.path.append(str(checkout))
        sys.modules.update(dict.fromkeys(_UNUSED_IMPORTS, MagicMock()))
        model, vocabulary, loss = (
            import_module(f"main.{name}") for name in ("model", "vocabulary", "loss")
        )
        for name in _UNUSED_IMPORTS:
            del sys.modules[name]
        config = yaml.safe_load((checkout / "configs/sign.yaml").read_text("utf-8"))
        words = vocabulary.TextVocabulary(sorted({w for each in sentences for w in each.split()}))
        with redirect_stdout(None):
            self._model = model.build_model(
                config["model"], features, None, words, do_recognition=False
            )
        self._ids, self._batch_type, training = words.stoi, model.Batch, config["training"]
        self._loss = loss.XentLoss(self._model.txt_pad_index, training["label_smoothing"])
        self._optimiser = torch.optim.Adam(self._model.parameters(), 1e-3, training["betas"])

    def batch(self, dataset, indices):
        signs = dataset.clips.batch(indices)
        # It takes a frame that starts with 0 for padding, so its own loader adds as much.
        frames = ((signs.vectors + 1e-8) * signs.mask[..., None])[:, : max(signs.lengths)]
        sentences = (f"<s> {dataset.records[index].text} </s>".split() for index in indices)
        ids = [torch.tensor([self._ids[word] for word in each]) for each in sentences]
        pad = self._model.txt_pad_index
        fields = SimpleNamespace(
            sequence=indices,
            signer=indices,
            sgn=(frames, torch.tensor(signs.lengths)),
            txt=(pad_sequence(ids, True, pad), torch.tensor([len(each) for each in ids])),
        )
        return self._batch_type(fields, pad, frames.shape[2])

    def step(self, batch):
        _, loss = self._model.train().get_loss_for_batch(batch, None, self._loss, None, 1)
        (loss / batch.num_seqs).backward()
        self._optimiser.step()
        self._optimiser.zero_grad()

    @torch.no_grad()
    def search(self, batch, beams, tokens):
        """Call it before any `step`: random weights end no sentence, so each gets `tokens`."""
        _, found, _ = self._model.eval().run_batch(batch, 1, beams, 1, tokens)
        return found


def training_batches(lengths):
    """The clips of each step of an epoch, as torchtext's BucketIterator groups them."""
    shuffled = np.random.default_rng(0).permutation(len(lengths)).tolist()
    pools = consecutive(shuffled, BATCH * _BATCHES_SORTED_TOGETHER)
    return [own for pool in pools for own in consecutive(sorted(pool, key=lengths.__getitem__))]


def consecutive(indices, size=BATCH):
    """It searches in the order of the table."""
    return [list(indices[start : start + size]) for start in range(0, len(indices), size)]
