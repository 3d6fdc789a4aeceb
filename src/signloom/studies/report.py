"""The report's files: one self-contained page, and its tables in other forms."""

import base64
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from signloom.corpus.clip import Corpus
from signloom.errors import UsageError
from signloom.files import atomic, check_output_folder, read_versioned, write_json, write_text
from signloom.studies import detail_tables, plots, score_tables
from signloom.studies.findings import Findings
from signloom.studies.plan import corpus_name
from signloom.studies.table import Table, markdown_text
from signloom.text.tables import write_table

FORMAT = 1
MARKER = "study.json"
PAGE = "report.html"


def check_folder(folder: Path) -> None:
    check_output_folder(folder)
    # Listed before the marker is looked for, as another process may be writing that just now.
    in_use = any(folder.glob("[!.]*"))
    if (folder / MARKER).exists():
        read_versioned(folder / MARKER, FORMAT)
    elif in_use:
        raise UsageError(f"{folder} exists and is not a study's folder. Choose another with -o.")


def claim_folder(folder: Path) -> None:
    check_folder(folder)
    if not (folder / MARKER).exists():
        write_json(folder / MARKER, {"format": FORMAT, "tables": []})


def about(corpus: Corpus) -> str:
    synthetic = (corpus.path.parent / "SYNTHETIC.txt").exists()
    return f"{corpus_name(corpus)}, {len(corpus.clips):,} {'synthetic ' * synthetic}clips"


def write_report(
    folder: Path, findings: Findings, data: str, notes: list[str], judged: Sequence[Table] = ()
) -> list[Table]:
    """`data` names the corpus. Returns the tables."""
    scores = score_tables.main_tables(findings)
    scores += [score_tables.seen_and_unseen(findings), score_tables.new_sentences(findings)]
    scores = [table for table in [*scores, *judged] if table.rows]
    examples = detail_tables.examples(findings)
    details = [detail_tables.definitions(findings), detail_tables.runs(findings)]
    tables = [*scores, examples, *details]
    notes = [*notes, *_remarks(findings)]
    _write_tables(folder, findings.design.title, [f"Corpus: {data}.", *notes], tables)
    _write_translations(folder, findings)

    by_signer = plots.by_signer(findings, data)
    with atomic(folder / "by-signer.png") as partial:
        partial.write_bytes(plots.picture(by_signer, "png"))
    figures = {"by_signer": by_signer, "curves": plots.learning_curves(findings)}
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    page = pages.get_template(PAGE).render(
        design=findings.design,
        data=data,
        notes=notes,
        scores=scores,
        examples=examples,
        details=details,
        average=score_tables.AVERAGE,
        signature=findings.statistics.signature.split(),
        pictures={
            n: base64.b64encode(plots.picture(f, "svg")).decode() for n, f in figures.items()
        },
    )
    write_text(folder / PAGE, page)
    return tables


def _remarks(findings: Findings) -> list[str]:
    statistics, remarks = findings.statistics, []
    outcomes = statistics.outcomes.values()
    if len({outcome.seed for outcome in outcomes}) == 1:
        remarks.append("There is one seed, so nothing here shows how much another would differ.")
    if len(sizes := sorted({outcome.members for outcome in outcomes})) > 1:
        remarks.append(
            f"The models have from {sizes[0]} to {sizes[-1]} networks, which is part of why they "
            "differ. `--set members=N` gives all the same number."
        )
    if problems := sorted({problem for outcome in outcomes for problem in outcome.problems}):
        remarks.append(
            f"Clips that could not be used: {len(problems)}, such as {problems[0]} "
            "Every run of a fold is scored on the clips that all of them could read."
        )
    return remarks


def _write_tables(folder: Path, title: str, notes: list[str], tables: list[Table]) -> None:
    names = [table.name for table in tables]
    for earlier in (folder / "tables").glob("*.csv"):
        if earlier.stem in read_versioned(folder / MARKER, FORMAT)["tables"]:
            earlier.unlink(missing_ok=True)
    write_json(folder / MARKER, {"format": FORMAT, "tables": names})
    for table in tables:
        table.write_table(folder / "tables" / f"{table.name}.csv")
    listed = "".join(f"- {markdown_text(note)}\n" for note in notes)
    parts = [f"# {markdown_text(title)}\n", listed, *(table.markdown() for table in tables)]
    write_text(folder / "tables.md", "\n".join(parts))
    remarks = "".join(f"% {' '.join(note.split())}\n" for note in notes)
    preamble = f"% Needs \\usepackage{{booktabs,adjustbox}}\n{remarks}"
    write_text(folder / "tables.tex", "\n".join([preamble, *(table.latex() for table in tables)]))


def _write_translations(folder: Path, findings: Findings) -> None:
    header = "condition", "fold", "seed", "id", "signer", "kept_back", "reference", "hypothesis"
    rows = (
        (*key, clip.id, clip.signer, clip.kept_back, clip.reference, clip.hypothesis)
        for key, outcome in findings.statistics.outcomes.items()
        for clip in outcome.translations
    )
    write_table(folder / "translations.csv", header, rows)
