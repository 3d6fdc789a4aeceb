"""A study's translations before an LLM judge."""

from signloom.evaluation.judge import Preference, judge_pair, judge_translations
from signloom.evaluation.significance import verdict
from signloom.llm.client import Llm
from signloom.studies.findings import Findings
from signloom.studies.parts import tested
from signloom.studies.table import Number, Row, Table


def judge_table(findings: Findings, llm: Llm) -> Table:
    """One seed a condition: more would cost more, and repeat the same sentences."""
    statistics, baseline = findings.statistics, findings.conditions[0]
    rows, warnings = [], set()
    for fold in statistics.folds:
        clips = statistics.clips[fold]
        references, outputs = [[clip.reference for clip in clips if tested(clip)]], {}
        for name, key in findings.first_runs(fold).items():
            pairs = zip(clips, statistics.hypotheses(*key), strict=True)
            outputs[name] = [text for clip, text in pairs if tested(clip)]
            paraphraser = statistics.outcomes[key].paraphraser
            marks = judge_translations(llm, outputs[name], references, paraphraser)
            marks.require(f"{name} on {fold}")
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
                choice = judge_pair(llm, outputs[baseline], outputs[name], references)
                choice.require(f"{name} against {baseline} on {fold}")
                row |= _preference(choice)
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


def _preference(choice: Preference) -> Row:
    assert choice.first is not None and choice.second is not None
    return {
        "Preferred": Number(choice.second, ".1%"),
        "Baseline preferred": Number(choice.first, ".1%"),
        "Verdict": verdict(choice.second - choice.first, choice.within_noise, one_seed=True),
    }


def _number(value: float | None, form: str = ".2f") -> Number | None:
    return None if value is None else Number(value, form)
