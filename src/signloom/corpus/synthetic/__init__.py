"""A generated corpus for the demo and the tests. Its language is invented: no real sign language.

A sign is a hand shape, a place on the body and a movement, and each has minimal pairs: CAT and DOG
differ only in shape, CAT and BIRD in place, BALL and CUP in movement. Raised brows make a question
and a rounded mouth negates; neither changes the hands or has a gloss. So TODAY CAT BALL RED WANT
is "The cat wants the red ball today.", or with both "Does the cat not want the red ball today?".

Signers differ in body, camera and habits, and one in five is left-handed. A score on this corpus
shows that the software works. It says nothing about real signing.

    table = generate(Path("toy"), signers=5, clips_per_signer=200)
    track = perform(Sentence("CAT BALL WANT", question=True), make_signer(1))
"""

from signloom.corpus.synthetic.generation import generate
from signloom.corpus.synthetic.language import SIGNS, Sentence
from signloom.corpus.synthetic.performance import perform, with_tracker_faults
from signloom.corpus.synthetic.signers import Signer, make_signer

__all__ = [
    "SIGNS",
    "Sentence",
    "Signer",
    "generate",
    "make_signer",
    "perform",
    "with_tracker_faults",
]
