"""Both filters on pairs of known outcome: python benchmarks/guard/measure.py PAIRS.tsv [--errors]

The pairs are model-written and model-labelled. Thresholds come from tuning.tsv alone.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

from signloom.augment.paraphrase.entailment import Entailment
from signloom.augment.paraphrase.filters import Candidate, paper_filter
from signloom.augment.paraphrase.guard import MeaningGuard
from signloom.text.convention import Convention


def verdicts(rows: list[dict[str, str]], entailment: Entailment) -> None:
    """Give each row both filters' reasons. The rows are of one language and one way of writing."""
    convention = Convention.of([row["sentence"] for row in rows])
    guard = MeaningGuard(convention.languages, entailment)
    candidates = [
        Candidate(
            row["sentence"], row["paraphrase"], convention.apply(row["paraphrase"], row["sentence"])
        )
        for row in rows
    ]
    for row, ours, papers in zip(rows, guard(candidates), paper_filter(candidates), strict=True):
        row["meaning"], row["paper"] = ours or "", papers or ""


def is_right(row: dict[str, str], name: str) -> bool:
    return (row["kind"] == "faithful") != bool(row[name])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--errors", action="store_true", help="list the guard's mistakes")
    arguments = parser.parse_args()
    with arguments.pairs.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))

    corpora, groups, entailment = defaultdict(list), defaultdict(list), Entailment()
    for row in rows:
        writing = "lower-case" if row["sentence"].islower() else "ordinary"
        corpora[row["language"], writing].append(row)
        outcome = "faithful kept" if row["kind"] == "faithful" else "corrupted rejected"
        for part in {"ALL", row["language"], writing, row["kind"]} - {"faithful"}:
            groups[outcome, part].append(row)
    for corpus in corpora.values():
        verdicts(corpus, entailment)

    print(f"{'':32}pairs  meaning  paper")
    for (outcome, part), group in sorted(groups.items()):
        ours, papers = (sum(is_right(row, name) for row in group) for name in ("meaning", "paper"))
        print(f"{outcome:20}{part:12}{len(group):5}{ours:9}{papers:7}")
    for row in rows:
        if arguments.errors and not is_right(row, "meaning"):
            print(
                row["kind"], row["meaning"] or "kept", row["sentence"], row["paraphrase"], sep=" | "
            )


if __name__ == "__main__":
    main()
