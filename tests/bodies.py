"""A generated signer, in the point order of any estimator."""

import numpy as np

from signloom.corpus.synthetic import Sentence, make_signer, perform
from signloom.pose.layouts import LAYOUTS


def signing(signer=2):
    """The skeleton's points, in pixels of a 512×512 picture."""
    return perform(Sentence("CAT BALL WANT"), make_signer(signer)).points


def as_layout(name, signer=2):
    """(frames, points, 2). Points that the skeleton lacks lie around the nose."""
    layout, points = LAYOUTS[name], signing(signer)
    values = points[:, :1] + np.random.default_rng(0).uniform(-20, 20, (len(layout.names), 2))
    shared = (layout.places >= 0) & np.isfinite(points).all(axis=(0, 2))
    values[:, layout.places[shared]] = points[:, shared]
    return values.astype(np.float32)


def part_of(name, part):
    return [place for place, (owner, _) in enumerate(LAYOUTS[name].names) if owner == part]
