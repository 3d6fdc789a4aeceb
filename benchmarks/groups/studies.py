"""The verbs that train, score and write a report."""

import table
from measure import SIGNLOOM, command, verb

STEPS = 10


def run(inputs):
    options = {"only": ["none", "default"], "seeds": [0], "folds": ["signer-1"]}
    options |= {"overrides": {"steps": STEPS, "checks": 1}, "output": inputs.folder / "study"}
    case = f"`study`, two runs of {STEPS} steps"
    for clips in inputs.sizes(30):
        verb(case, f"{clips} clips", "study", "robustness", inputs.corpus(clips), **options)
    cost = command(*SIGNLOOM, "demo", "-o", inputs.folder / "demo")
    table.row("`demo`", "", "command line", cost)
