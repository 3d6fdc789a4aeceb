"""From the names of folds to splits of a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from signloom.corpus.clip import Corpus
from signloom.corpus.split import Split, SplitOptions, choose_split, signers_of
from signloom.errors import UsageError
from signloom.models.split_record import SplitRecord
from signloom.studies.design import Design
from signloom.text.normalise import clean

SPLIT = "split"
EACH_SIGNER = "each-signer"


@dataclass(frozen=True, eq=False)
class Fold:
    name: str
    split: Split
    kept_back: frozenset[str] = frozenset()
    """The ids of the training signers' clips that joined test, only to score seen signers on."""
    overrides: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def record(self) -> SplitRecord:
        return SplitRecord.of(self.split)


class Folds:
    """Each fold is made once, however many conditions name it."""

    def __init__(self, design: Design, corpus: Corpus) -> None:
        self._design, self._corpus = design, corpus
        self._signers = signers_of(corpus.clips)
        self._made: dict[str, Fold] = {}

    def named(self, names: Sequence[str]) -> list[Fold]:
        """With no names, the study's own folds."""
        design, folds = self._design, list[Fold]()
        for name in map(clean, names or design.folds or [*design.named_folds] or [self._usual()]):
            if name == EACH_SIGNER and len(self._signers) < 2:
                raise UsageError(
                    f"{EACH_SIGNER} needs two signers or more, and {self._corpus.path} names "
                    f"{len(self._signers)}. Fill in its signer column."
                )
            folds += map(self._fold, self._signers if name == EACH_SIGNER else [name])
        return list(dict.fromkeys(folds))

    def _usual(self) -> str:
        has_split = any(clip.split == "test" for clip in self._corpus.clips)
        return SPLIT if has_split or len(self._signers) < 2 else EACH_SIGNER

    def _fold(self, name: str) -> Fold:
        if name not in self._made:
            options, overrides = self._meaning(name)
            split = choose_split(self._corpus, options)
            if not split.train or not split.test:
                raise UsageError(
                    f"The fold {name} has {len(split.train)} training and {len(split.test)} test "
                    f"clips. {split.reason} A study needs both."
                )
            fold = Fold(name, split, overrides=overrides)
            self._made[name] = self._keep_back(fold) if self._design.seen_signers else fold
        return self._made[name]

    def _meaning(self, name: str) -> tuple[SplitOptions, dict[str, Any]]:
        if named := self._design.named_folds.get(name):
            return SplitOptions.of(named.test, named.dev), named.set
        if name in self._signers:
            return SplitOptions.of([name]), {}
        if name == SPLIT:
            return SplitOptions(), {}
        known = ", ".join([*self._design.named_folds, SPLIT, EACH_SIGNER, *self._signers])
        raise UsageError(f"There is no fold or signer {name}. Choose from: {known}.")

    def _keep_back(self, fold: Fold) -> Fold:
        """Dev cannot stand for seen signers, as it chose the weights. These are drawn as it is."""
        split, trained = fold.split, signers_of(fold.split.train)
        tested = set(signers_of(split.test))
        if not trained or not tested or tested.intersection(trained):
            return fold
        pool = Corpus(self._corpus.path, [replace(c, split="train") for c in split.train], [])
        drawn = frozenset(clip.id for clip in choose_split(pool, SplitOptions()).dev)
        train = [clip for clip in split.train if clip.id not in drawn]
        test = split.test + [clip for clip in split.train if clip.id in drawn]
        reason = f"{split.reason} Test also has {len(drawn)} clips of the training signers."
        return replace(fold, split=Split(train, split.dev, test, reason), kept_back=drawn)
