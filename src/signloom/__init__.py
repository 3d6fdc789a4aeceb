"""Train a sign-language translator on your own clips, and make it hold up on new signers.

Each verb is imported when it is first used, so `import signloom` is instant.
"""

import os
from importlib import import_module
from typing import Any

from signloom.errors import SignloomError

__version__ = "0.2.0"

# Hugging Face's libraries report usage unless this is set before they are imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# torch's threads spin for milliseconds while they wait for each other. If another program has one
# of the cores, that keeps the thread that they are waiting for from running.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "100")
    os.environ.setdefault("KMP_BLOCKTIME", "0")

_HOMES = {
    "demo": "studies.demo",
    "train": "training.train",
    "load": "translation.translator",
    "translate": "translation.translate",
    "evaluate": "evaluation.evaluate",
    "score": "evaluation.score",
    "inspect": "corpus.inspection",
    "import_corpus": "corpus.importers",
    "extract": "corpus.extract",
    "preview": "pose.preview",
    "paraphrase": "augment.paraphrase.generate",
    "edit": "augment.edit.editing",
    "study": "studies.study",
    "serve": "app.server",
    "record": "app.server",
    "export": "exporting.site",
}
__all__ = ["SignloomError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'signloom' has no attribute {name!r}")
    return getattr(import_module(f"signloom.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
