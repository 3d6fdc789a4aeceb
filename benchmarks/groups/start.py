"""Commands whose time is mostly start-up."""

import table
from measure import SIGNLOOM, command, middle


def run(inputs):
    clip = inputs.clips()[0].source.path
    cases = {
        "`import torch`": ("python", "-c", "import torch"),
        "`--help`": (*SIGNLOOM, "--help"),
        "`translate`, one pose file": (*SIGNLOOM, "translate", inputs.model, clip),
    }
    rounds = [[command(*line) for line in cases.values()] for _ in range(3)]
    torch, help_, translate = (
        table.row(case, "", "command line", middle(costs))
        for case, *costs in zip(cases, *rounds, strict=True)
    )
    table.goal("`--help`", f"{help_.seconds:.2f} s", "under 0.5 s")
    ratio = translate.seconds / torch.seconds
    table.goal("`translate` of one pose file, over `import torch`", f"{ratio:.2f}×", "at most 1.5×")
