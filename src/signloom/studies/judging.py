"""A study's translations before an LLM judge."""

from signloom.errors import SignloomError
from signloom.evaluation.judge import judge_pair, judge_translations
from signloom.llm.client import Llm
from signloom.studies.findings import WITHIN_NOISE, Findings, Row
from signloom.studies.statistics import tested
from signloom.studies.table import Number, Table


def judge_table(findings: Findings, llm: Llm) -> Table:
    """One seed a condition: more would cost more, and repeat the same sentences."""
    statistics, baseline = findings.statistics, findings.conditions[0]
    rows, warnings = [], set()
    for fold in statistics.folds:
        clips = statistics.clips[fold]
        references, outputs = [[clip.reference for clip in clips if tested(clip)]], {}
        for name in (name for name in findings.conditions if fold in findings.folds_of(name)):
            key = name, fold, statistics.seeds(name, [fold])[0]
            pairs = zip(clips, statistics.hypotheses(*key), strict=True)
            outputs[name] = [text for clip, text in pairs if tested(clip)]
            paraphraser = statistics.outcomes[key].paraphraser
            marks = judge_translations(llm, outputs[name], references, paraphraser)
            if not marks.judged:
                raise SignloomError(f"{llm.name} gave no usable mark for {name} on {fold}.")
            warnings.add(marks.warning or "")
            row: Row = {
                "Fold": fold,
                "Condition": findings.design.label(name),
                "Judged": Number(marks.judged, "d"),
                "Failed": Number(marks.failed, "d"),
                "Fidelity": _number(marks.fidelity),
                "Language quality": _number(marks.language_quality),
                "Fluent but wrong": _number(marks.fluent_but_wrong, ".1%"),
            }
            if name != baseline and baseline in outputs:
                row |= _preference(llm, outputs[baseline], outputs[name], references)
            published = findings.published(name, [fold]).get("fidelity")
            rows.append(row | {"Published fidelity": _number(published)})
    note = (
        f"Marks from 0 to 10 by {llm.name}, for each condition's first seed. The baseline is "
        f"{findings.design.label(baseline)}; a side is preferred only if it wins in both orders."
    )
    if findings.publication:
        note += (
            f" Published figures are from another judge and prompt: {findings.publication.source}."
        )
    return Table("judge", "An LLM's judgement", " ".join([note, *sorted(warnings)]).strip(), rows)


def _preference(llm: Llm, baseline: list[str], own: list[str], references: list[list[str]]) -> Row:
    choice = judge_pair(llm, baseline, own, references)
    if choice.first is None or choice.second is None:
        return {}
    verdict = "better" if choice.second > choice.first else "worse"
    return {
        "Preferred": Number(choice.second, ".1%"),
        "Baseline preferred": Number(choice.first, ".1%"),
        "Verdict": WITHIN_NOISE if choice.within_noise else f"{verdict} with this seed",
    }


def _number(value: float | None, form: str = ".2f") -> Number | None:
    return None if value is None else Number(value, form)
