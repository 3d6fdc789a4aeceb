"""The `paraphrase` verb: get paraphrases of the training sentences, filter them and save them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from signloom.augment.paraphrase.asking import Reply, doubts, prompt_for
from signloom.augment.paraphrase.file import Entry, entries_for, read_entries, write_entries
from signloom.augment.paraphrase.filters import Filter, paper_filter, select
from signloom.augment.paraphrase.report import ParaphraseReport
from signloom.corpus.clip import Corpus
from signloom.corpus.split import SplitOptions, choose_split
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError, UsageError
from signloom.files import cache_folder, check_output_file, digest
from signloom.llm.client import Failure, Llm
from signloom.progress import say
from signloom.text.convention import Convention

FILTERS = ("meaning", "paper")


def paraphrase(
    corpus: str | Path,
    output: str | Path,
    *,
    llm: str | None = None,
    base_url: str | None = None,
    source: str | Path | None = None,
    filter: str = "meaning",
    dry_run: bool = False,
    test_signers: Sequence[str] | None = None,
    dev_signers: Sequence[str] | None = None,
    no_holdout: bool = False,
) -> ParaphraseReport:
    """Write up to three paraphrases of each training sentence, from `llm` or the file `source`."""
    output = Path(output)
    _check_call(Path(corpus), output, llm, base_url, source, filter)
    table = read_corpus(corpus)
    texts = _training_texts(corpus, table, SplitOptions.of(test_signers, dev_signers, no_holdout))
    sentences = list(dict.fromkeys(texts))
    _earlier_entries(output)  # Refuses a user's own file before anything is paid for.
    convention = Convention.of(texts)
    judge = _filter_named(filter, convention)
    report = ParaphraseReport(len(sentences), doubts(texts), rows_left_out=len(table.problems))
    for warning in report.warnings:
        say(f"Warning: {warning}")

    if source is not None:
        offers = _from_file(Path(source), sentences)
        report = replace(report, missing=len(sentences) - len(offers))
    else:
        client, prompts = Llm(str(llm), base_url), list(map(prompt_for, sentences))
        report = replace(report, requests=client.pending(prompts, Reply))
        if dry_run:
            return replace(report, sample_prompt=prompts[0].render(Reply))
        offers = _from_llm(client, sentences)
        report = replace(report, failed=len(sentences) - len(offers))
    if dry_run:
        return report

    entries = select({text: offer.paraphrases for text, offer in offers.items()}, convention, judge)
    for entry in entries:
        entry.llm, entry.filter = offers[entry.text].llm, filter
    _save(output, entries, [Entry(text=text, paraphrases=[], filter=filter) for text in sentences])
    reasons = Counter(rejection.reason for entry in entries for rejection in entry.rejected)
    return replace(
        report,
        kept=sum(len(entry.paraphrases) for entry in entries),
        rejected=dict(reasons.most_common()),
        bare=len(sentences) - sum(bool(entry.paraphrases) for entry in entries),
    )


def _check_call(
    corpus: Path,
    output: Path,
    llm: str | None,
    base_url: str | None,
    source: str | Path | None,
    filter: str,
) -> None:
    if bool(llm) == (source is not None):
        raise UsageError("Give either --llm NAME, to ask for paraphrases, or --from FILE.")
    if base_url and not llm:
        raise UsageError("--base-url names the server of --llm, and --from needs none.")
    if filter not in FILTERS:
        raise UsageError(f"--filter takes {' or '.join(FILTERS)}, not {filter!r}.")
    check_output_file(output)
    for given in map(Path, [corpus, source or corpus]):
        if output.exists() and given.exists() and output.samefile(given):
            raise UsageError(f"-o would overwrite the input {given}. Name another file.")


def _training_texts(path: str | Path, corpus: Corpus, options: SplitOptions) -> list[str]:
    clips = choose_split(corpus, options).train
    if not clips:
        raise SignloomError(f"{path} has no training clips. --no-holdout uses every clip.")
    if corpus.problems:
        say(f"Rows left out of {path}: {len(corpus.problems)}, the first on {corpus.problems[0]}.")
    return [clip.text for clip in clips]


def _filter_named(name: str, convention: Convention) -> Filter:
    if name == "paper":
        return paper_filter
    from signloom.augment.paraphrase.entailment import Entailment
    from signloom.augment.paraphrase.guard import MeaningGuard

    return MeaningGuard(convention.languages, Entailment())


def _from_file(source: Path, sentences: list[str]) -> dict[str, Entry]:
    if offers := entries_for(read_entries(source), sentences):
        return offers
    raise SignloomError(
        f"{source} holds none of the training sentences, such as {sentences[0]!r}. "
        "Was it made for another corpus?"
    )


def _from_llm(client: Llm, sentences: list[str]) -> dict[str, Entry]:
    replies = client.ask_all(list(map(prompt_for, sentences)), Reply, "Paraphrasing")
    return {
        sentence: Entry(text=sentence, paraphrases=reply.paraphrases, llm=client.name)
        for sentence, reply in zip(sentences, replies, strict=True)
        if not isinstance(reply, Failure)
    }


def _earlier_entries(output: Path) -> list[Entry]:
    """What earlier runs wrote. Any other file is the user's own, and is left alone."""
    if not output.exists():
        return []
    try:
        entries = read_entries(output)
    except SignloomError as error:
        raise UsageError(f"Cannot add to {output}; give -o another file. {error}") from None
    if not all(entry.filter for entry in entries):
        raise UsageError(
            f"{output} holds paraphrases made elsewhere, which would be lost. Give -o another file."
        )
    return entries


def _save(output: Path, entries: list[Entry], blanks: list[Entry]) -> None:
    """New entries replace earlier ones, and a blank stands only where there is neither."""
    # Folds may finish at the same moment.
    with FileLock(cache_folder("locks") / digest(output.resolve())):
        merged = {entry.text: entry for entry in [*blanks, *_earlier_entries(output), *entries]}
        write_entries(output, merged.values())
