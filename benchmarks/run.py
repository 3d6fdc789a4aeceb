"""Time each feature through each interface, on a small input and on ten times as much.

    make bench BENCH="[GROUP]... [--small] [--video CLIP]..."
    make bench BENCH="signformer --signformer CHECKOUT --stitched TABLE [--stitched-model MODEL]"

The inputs are generated. `video` and `peer_poses` need real clips of someone signing, the first of
about five seconds, and ffmpeg. `live` needs a clip of one sentence. It and `web` need chromium,
and `export` npm too. `signformer` needs a checkout of EtaEnding/Signformer and the stitched-weather
table, and for its search a default model that was trained on that.
"""

import argparse
import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import table
from inputs import Inputs

GROUPS = (
    *("start", "importing", "text", "llm", "training", "recipes", "translation"),
    *("editing", "studies", "web", "live", "export", "video", "peer_poses", "busy", "signformer"),
)
TESTS = Path(__file__).resolve().parents[1] / "tests"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--small", action="store_true", help="leave out the larger inputs")
    parser.add_argument("--video", type=Path, action="extend", nargs="+", default=[])
    for flag in "--signformer", "--stitched", "--stitched-model":
        parser.add_argument(flag, type=Path)
    arguments = parser.parse_args()
    if arguments.signformer and not arguments.stitched:
        parser.error("--signformer needs --stitched")
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {unknown.pop()}")
    sys.path.append(str(TESTS))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SIGNLOOM_CACHE"] = f"{scratch}/cache"
        scales = (1,) if arguments.small else (1, 10)
        peer = arguments.signformer, arguments.stitched, arguments.stitched_model
        inputs = Inputs(Path(scratch), arguments.video, scales, *peer)
        table.start()
        for group in arguments.groups or GROUPS:
            import_module(f"groups.{group}").run(inputs)
    table.finish()


if __name__ == "__main__":
    main()
