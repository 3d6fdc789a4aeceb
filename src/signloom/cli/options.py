"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

CorpusPath = Annotated[Path, Argument(metavar="CORPUS", help="A table of clips.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A folder that `train` wrote.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and stop.")]
Overwrite = Annotated[
    bool,
    Option("--overwrite", help="Replace files that signloom did not write, or that were edited."),
]

TestSigners = Annotated[
    list[str] | None, Option("--test-signer", metavar="S", help="Hold out this signer for test.")
]
DevSigners = Annotated[
    list[str] | None, Option("--dev-signer", metavar="S", help="Hold out this signer for dev.")
]
NoHoldout = Annotated[bool, Option("--no-holdout", help="Use every clip for training.")]

Layout = Annotated[
    str | None,
    Option(
        "--layout",
        help="What arrays hold, such as holistic-543 or features. For points from 0 to 1, "
        "the picture's size can follow: holistic-543@1280x720.",
    ),
]
SourceFps = Annotated[
    float | None, Option("--fps", help="The frame rate of arrays and frame folders.")
]
CropText = Annotated[
    str | None, Option("--crop", metavar="X,Y,W,H", help="Look only at this part of the picture.")
]

Phrases = Annotated[
    Path | None,
    Option("--phrases", metavar="FILE", help="Answer with one of these sentences, or with none."),
]

Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting of the recipe.")
]
Paraphrases = Annotated[
    Path | None, Option("--paraphrases", metavar="FILE", help="A file that `paraphrase` wrote.")
]
Plugins = Annotated[
    list[str] | None,
    Option("--plugin", metavar="MODULE", help="Import your own encoders, losses or views."),
]
Edits = Annotated[Path | None, Option("--edits", metavar="DIR", help="A folder that `edit` wrote.")]

Tokenize = Annotated[
    str | None,
    Option(
        "--tokenize",
        metavar="13a|none|char|zh",
        help="How scores split text. Default: 13a, unless the script needs another.",
    ),
]
Judge = Annotated[str | None, Option("--judge", metavar="LLM", help="Also ask this LLM to judge.")]
BaseUrl = Annotated[
    str | None, Option("--base-url", metavar="URL", help="The LLM's OpenAI-compatible server.")
]
