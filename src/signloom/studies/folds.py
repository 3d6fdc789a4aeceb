"""From the names of folds to splits of a corpus."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from signloom.corpus.clip import Corpus
from signloom.corpus.split import Split, SplitOptions, choose_split, signers_of
from signloom.errors import UsageError
from signloom.studies.design import Design
from signloom.text.normalise import clean

SPLIT = "split"
EACH_SIGNER = "each-signer"


@dataclass(frozen=True, eq=False)
class Fold:
    name: str
    corpus: Corpus
    options: SplitOptions
    overrides: dict[str, Any] = field(default_factory=dict)
    kept_back: frozenset[str] = frozenset()
    """The ids of the training signers' clips that joined test, only to score seen signers on."""

    def split(self, fewest_dev: int) -> Split:
        """As `train` makes it with this `fewest_dev_clips`, which never changes test."""
        split = choose_split(self.corpus, self.options, fewest_dev)
        if not self.kept_back:
            return split
        train = [clip for clip in split.train if clip.id not in self.kept_back]
        test = split.test + [clip for clip in split.train if clip.id in self.kept_back]
        note = f"Test also has {len(self.kept_back)} clips of the training signers."
        return Split(train, split.dev, test, f"{split.reason} {note}")


class Folds:
    """Each fold is made once, however many conditions name it.

    Of several tables, each is one fold with its own split, and is named after its file.
    """

    def __init__(self, design: Design, corpora: Sequence[Corpus]) -> None:
        self._design, self._corpus = design, corpora[0]
        self._signers = signers_of(self._corpus.clips)
        self._made: dict[str, Fold] = {}
        self._tables = {corpus.path.stem: corpus for corpus in corpora}
        if len(self._tables) < len(corpora):
            self._tables = {corpus_name(corpus): corpus for corpus in corpora}
        if len(self._tables) < len(corpora):
            raise UsageError("Two of the tables have the same name, in folders of the same name.")

    def named(self, names: Sequence[str]) -> list[Fold]:
        """With no names, the study's own folds."""
        names = names or self._design.folds or [*self._design.named_folds] or [self._default_name()]
        every = [each for name in map(clean, names) for each in self._expanded(name)]
        return [self._fold(name) for name in dict.fromkeys(every)]

    def _default_name(self) -> str:
        has_split = len(self._tables) > 1 or any(c.split == "test" for c in self._corpus.clips)
        return SPLIT if has_split or len(self._signers) < 2 else EACH_SIGNER

    def _expanded(self, name: str) -> list[str]:
        if len(self._tables) > 1:
            return list(self._tables) if name == SPLIT else [name]
        if name == EACH_SIGNER and len(self._signers) < 2:
            raise UsageError(
                f"{EACH_SIGNER} needs two signers or more, and {self._corpus.path} names "
                f"{len(self._signers)}. Fill in its signer column."
            )
        return self._signers if name == EACH_SIGNER else [name]

    def _fold(self, name: str) -> Fold:
        if name not in self._made:
            corpus, options, overrides = self._definition(name)
            split = choose_split(corpus, options)
            if not split.train or not split.test:
                raise UsageError(
                    f"The fold {name} has {len(split.train)} training and {len(split.test)} test "
                    f"clips. {split.reason} A study needs both."
                )
            kept_back = _to_keep_back(corpus, split) if self._design.seen_signers else frozenset()
            self._made[name] = Fold(name, corpus, options, overrides, kept_back)
        return self._made[name]

    def _definition(self, name: str) -> tuple[Corpus, SplitOptions, dict[str, Any]]:
        if len(self._tables) > 1:
            if name in self._tables:
                return self._tables[name], SplitOptions(), {}
            raise UsageError(
                f"There is no fold {name}: of several tables, each is one fold. "
                f"Choose from: {', '.join([SPLIT, *self._tables])}."
            )
        if named := self._design.named_folds.get(name):
            return self._corpus, SplitOptions.of(named.test, named.dev), named.set
        if name in self._signers:
            return self._corpus, SplitOptions.of([name]), {}
        if name == SPLIT:
            return self._corpus, SplitOptions(), {}
        known = ", ".join([*self._design.named_folds, SPLIT, EACH_SIGNER, *self._signers])
        raise UsageError(f"There is no fold or signer {name}. Choose from: {known}.")


def corpus_name(corpus: Corpus) -> str:
    return "/".join(Path(os.path.normpath(corpus.path)).parts[-2:])


def _to_keep_back(corpus: Corpus, split: Split) -> frozenset[str]:
    """Training clips to score seen signers on. Dev chose the weights, so it would flatter them."""
    trained, tested = signers_of(split.train), set(signers_of(split.test))
    if not trained or not tested or tested.intersection(trained):
        return frozenset()
    pool = Corpus(corpus.path, [replace(clip, split="train") for clip in split.train], [])
    return frozenset(clip.id for clip in choose_split(pool, SplitOptions()).dev)
