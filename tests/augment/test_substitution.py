import numpy as np

from signloom.augment.substitution import Substitution

ANIMALS, COLOURS = {"cat": 4, "dog": 5, "hen": 6}, {"red": 7, "grey": 8, "black": 9}
SEES = 10


def corpus(pattern="The {animal} sees {colour}."):
    """The signs stand in another order than the words, and no sentence has a red cat."""
    return [
        (pattern.format(animal=animal, colour=colour), [COLOURS[colour], SEES, ANIMALS[animal]])
        for animal in ANIMALS
        for colour in COLOURS
        if (animal, colour) != ("cat", "red")
    ]


def made(sentences, texts, labels, draws=200):
    substitution, random = Substitution(sentences), np.random.default_rng(0)
    results = (substitution.apply(texts, labels, 1.0, random) for _ in range(draws))
    return {(*texts, *labels) for texts, labels in results}


def with_enough(sentences):
    return sentences + [(text.replace(".", "!"), labels) for text, labels in sentences]


def test_a_sign_and_its_word_change_together_and_keep_their_kind():
    found = made(with_enough(corpus()), ["The dog sees grey."], [8, SEES, 5])
    assert found == {
        (f"The {animal} sees {colour}.", COLOURS[colour], SEES, ANIMALS[animal])
        for animal in ANIMALS
        for colour in COLOURS
    }


def test_a_capital_stays_at_the_start():
    sentences = [(text.capitalize(), own) for text, own in corpus("{animal} sees {colour}.")]
    found = made(with_enough(sentences), ["Dog sees grey."], [8, SEES, 5])
    assert {text.split()[0] for text, *_ in found} == {"Cat", "Dog", "Hen"}


def test_a_word_that_a_paraphrase_lacks_is_left_alone():
    found = made(with_enough(corpus()), ["A hound sees grey.", "The dog sees grey."], [8, SEES, 5])
    assert {labels[-1] for labels in found} == {5}
    assert ("A hound sees red.", "The dog sees red.", 7, SEES, 5) in found


def test_text_without_spaces_or_without_sentences_changes_nothing():
    sentences = with_enough(corpus("{animal}{colour}."))
    assert made(sentences, ["doggrey."], [8, SEES, 5]) == {("doggrey.", 8, SEES, 5)}
    assert made([], ["a"], [4]) == {("a", 4)}
