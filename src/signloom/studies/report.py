"""The report's files: one self-contained page, and its tables in other forms."""

import base64
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from signloom import outputs
from signloom.errors import UsageError
from signloom.evaluation.metrics import METRICS
from signloom.files import check_output_folder, read_versioned, write_json
from signloom.progress import counted, say
from signloom.studies import plots, tables
from signloom.studies.design import OWN_TABLES, Design
from signloom.studies.results import Results
from signloom.studies.table_formats import Table, markdown_text
from signloom.text.tables import csv_text

FORMAT = 2
"""Format 1 left no receipts by which to tell whether its report was edited."""
MARKER = "study.json"
FILES = PAGE, PLOT, MARKDOWN, LATEX, TRANSLATIONS = (
    "report.html",
    "by-signer.png",
    "tables.md",
    "tables.tex",
    "translations.csv",
)
EARLIER_REPORT = "earlier-report"


def check_folder(folder: Path, design: Design, overwrite: bool) -> None:
    """Refuse a folder of other files, and one whose report has been edited."""
    check_output_folder(folder)
    # Files first, marker second: another process writes its marker before any of its files.
    in_use = any(folder.glob("[!.]*"))
    if not (folder / MARKER).exists() and in_use and not overwrite:
        raise UsageError(
            f"{folder} exists and is not a study's folder. Choose another, or add --overwrite."
        )
    if not _has_earlier_format(folder):
        names = [*OWN_TABLES, *design.tables, *(f"{n}-changes" for n in ["scores", *design.tables])]
        paths = [*FILES, *(f"tables/{name}.csv" for name in names)]
        outputs.check([folder / path for path in paths], overwrite)


def claim_folder(folder: Path) -> None:
    if not (folder / MARKER).exists():
        write_json(folder / MARKER, {"format": FORMAT})


def write_report(
    folder: Path, results: Results, data: str, notes: list[str], judged: Sequence[Table] = ()
) -> list[Table]:
    """`data` names the corpus. Returns the tables."""
    scores = tables.main_tables(results)
    scores += [tables.seen_and_unseen(results), tables.new_sentences(results)]
    scores = [table for table in [*scores, *judged] if table.rows]
    examples = tables.examples(results)
    details = [tables.definitions(results), tables.runs(results)]
    notes = [f"Corpus: {data}.", *notes, *_remarks(results)]
    if _has_earlier_format(folder):
        _set_earlier_report_aside(folder)
    _write_tables(folder, results.design.title, notes, [*scores, examples, *details])
    _write_translations(folder, results)
    with outputs.writing(folder / PLOT) as partial:
        partial.write_bytes(plots.by_signer(results, data))

    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    templates.filters |= {"mean": fmean, "base64": lambda data: base64.b64encode(data).decode()}
    groups = plots.signer_groups(results)
    page = templates.get_template(PAGE).render(
        design=results.design,
        notes=notes,
        metric=METRICS[results.design.metric],
        groups=groups,
        highest=max([1, *(max(each) for group in groups for each in group.scores.values())]),
        colours=plots.colours(results),
        scores=scores,
        curves=plots.learning_curves(results),
        examples=examples,
        details=details,
        average=tables.AVERAGE,
        signature=results.signature.split(),
    )
    outputs.write_text(folder / PAGE, page)
    return [*scores, examples, *details]


def _has_earlier_format(folder: Path) -> bool:
    marker = folder / MARKER
    return marker.exists() and read_versioned(marker, FORMAT)["format"] == 1


def _set_earlier_report_aside(folder: Path) -> None:
    names = read_versioned(folder / MARKER, FORMAT)["tables"]
    for name in [*FILES, *(f"tables/{name}.csv" for name in names)]:
        if (folder / name).exists():
            (folder / EARLIER_REPORT / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).rename(folder / EARLIER_REPORT / name)
    write_json(folder / MARKER, {"format": FORMAT})
    say(f"In case you edited it, the report that was here is kept in {folder / EARLIER_REPORT}.")


def _remarks(results: Results) -> list[str]:
    remarks = []
    outcomes = results.outcomes.values()
    if len({outcome.seed for outcome in outcomes}) == 1:
        remarks.append("There is one seed, so nothing here shows how much another would differ.")
    if len(sizes := sorted({outcome.members for outcome in outcomes})) > 1:
        remarks.append(
            f"The models have from {sizes[0]} to {sizes[-1]} networks, which is part of why they "
            "differ. `--set members=N` gives all the same number."
        )
    for name in results.conditions:
        if results.design.conditions[name].extra and (seen := results.seen_only_by(name)):
            remarks.append(
                f"The extra tables of {results.design.label(name)} hold the signer or the sentence "
                f"of {counted(seen, 'test clip')} that the tables below count as unseen."
            )
    if problems := sorted({problem for outcome in outcomes for problem in outcome.problems}):
        remarks.append(
            f"Clips that could not be used: {len(problems)}, such as {problems[0]} "
            "Every run of a fold is scored on the clips that all of them could read."
        )
    return remarks


def _write_tables(folder: Path, title: str, notes: list[str], shown: list[Table]) -> None:
    paths = {folder / "tables" / f"{table.name}.csv": table for table in shown}
    for outdated in set(folder.glob("tables/*.csv")) - paths.keys():
        if outputs.is_ours(outdated):
            outdated.unlink(missing_ok=True)
    for path, table in paths.items():
        outputs.write_text(path, table.csv())
    listed = "".join(f"- {markdown_text(note)}\n" for note in notes)
    parts = [f"# {markdown_text(title)}\n", listed, *(table.markdown() for table in shown)]
    outputs.write_text(folder / MARKDOWN, "\n".join(parts))
    remarks = "".join(f"% {' '.join(note.split())}\n" for note in notes)
    preamble = f"% Needs \\usepackage{{booktabs,adjustbox}}\n{remarks}"
    outputs.write_text(folder / LATEX, "\n".join([preamble, *(table.latex() for table in shown)]))


def _write_translations(folder: Path, results: Results) -> None:
    header = "condition", "fold", "seed", "id", "signer", "kept_back", "reference", "hypothesis"
    rows = [
        (*key, clip.id, clip.signer, clip.kept_back, clip.reference, clip.hypothesis)
        for key, outcome in results.outcomes.items()
        for clip in outcome.translations
    ]
    outputs.write_text(folder / TRANSLATIONS, csv_text(header, rows))
