"""An invented toy language: its signs, its grammar and its English translations."""

from dataclasses import dataclass

import numpy as np

from signloom.errors import UsageError


@dataclass(frozen=True)
class Sign:
    role: str
    shape: str
    place: str
    movement: str
    two_handed: bool = False


SIGNS = {
    "TODAY": Sign("time", "flat", "side", "circle"),
    "TONIGHT": Sign("time", "flat", "head", "circle"),
    "AGAIN": Sign("time", "point", "side", "circle"),
    "CAT": Sign("subject", "vee", "head", "sweep"),
    "DOG": Sign("subject", "fist", "head", "sweep"),
    "BIRD": Sign("subject", "vee", "side", "sweep"),
    "CHILD": Sign("subject", "flat", "side", "bounce"),
    "TEACHER": Sign("subject", "point", "head", "bounce"),
    "FARMER": Sign("subject", "horns", "chest", "sweep"),
    "BALL": Sign("object", "fist", "chest", "circle"),
    "BOOK": Sign("object", "flat", "chest", "sweep"),
    "CUP": Sign("object", "fist", "chest", "bounce"),
    "HAT": Sign("object", "flat", "head", "bounce"),
    "KEY": Sign("object", "point", "chest", "sweep"),
    "BOX": Sign("object", "fist", "side", "bounce"),
    "RED": Sign("colour", "vee", "chest", "bounce"),
    "BLUE": Sign("colour", "horns", "side", "bounce"),
    "GREEN": Sign("colour", "horns", "head", "circle"),
    "SEE": Sign("verb", "vee", "head", "bounce", two_handed=True),
    "WANT": Sign("verb", "flat", "side", "sweep", two_handed=True),
    "TAKE": Sign("verb", "fist", "side", "sweep", two_handed=True),
    "FIND": Sign("verb", "point", "chest", "circle"),
    "LIKE": Sign("verb", "horns", "side", "circle", two_handed=True),
}
ROLE_CHANCES = {"time": 0.4, "subject": 1.0, "object": 1.0, "colour": 0.4, "verb": 1.0}
"""The roles in sign order, each with the share of sentences that have it."""
QUESTION_CHANCE = 0.3
NEGATION_CHANCE = 0.3


@dataclass(frozen=True)
class Sentence:
    gloss: str
    """Names from SIGNS, separated by spaces: [time] subject object [colour] verb."""
    question: bool = False
    """Shown by raised brows alone."""
    negated: bool = False
    """Shown by a rounded mouth alone."""

    def __post_init__(self) -> None:
        roles = [SIGNS[name].role if name in SIGNS else None for name in self.gloss.split()]
        if roles != [role for role, chance in ROLE_CHANCES.items() if chance == 1 or role in roles]:
            raise UsageError(
                f"'{self.gloss}' is no sentence of the toy language. Give "
                f"[time] subject object [colour] verb, from: {' '.join(SIGNS)}."
            )

    @property
    def signs(self) -> list[Sign]:
        return [SIGNS[name] for name in self.gloss.split()]

    @property
    def text(self) -> str:
        """The English translation, such as "Does the cat not want the red ball today?"."""
        word = {SIGNS[name].role: name.lower() for name in self.gloss.split()}
        if self.question:
            opening = f"Does the {word['subject']} {'not ' * self.negated}{word['verb']}"
        elif self.negated:
            opening = f"The {word['subject']} does not {word['verb']}"
        else:
            opening = f"The {word['subject']} {word['verb']}s"
        ending = " ".join(word[role] for role in ("colour", "object", "time") if role in word)
        return f"{opening} the {ending}{'?' if self.question else '.'}"


def random_sentence(rng: np.random.Generator) -> Sentence:
    chosen = []
    for role, chance in ROLE_CHANCES.items():
        if rng.random() < chance:
            names = [name for name, sign in SIGNS.items() if sign.role == role]
            chosen.append(names[rng.integers(len(names))])
    return Sentence(
        " ".join(chosen), rng.random() < QUESTION_CHANCE, rng.random() < NEGATION_CHANCE
    )
