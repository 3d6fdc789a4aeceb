"""The `paraphrase` verb: get paraphrases of the training sentences, filter them and save them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, Field

from signloom import outputs
from signloom.augment.paraphrase.file import (
    PER_SENTENCE,
    Entry,
    entries_for,
    read_entries,
    write_entries,
)
from signloom.augment.paraphrase.filters import Filter, paper_filter, select
from signloom.corpus.split import DEFAULT_FEWEST_DEV, SplitOptions, choose_split
from signloom.corpus.table import read_corpus
from signloom.errors import SignloomError, UsageError
from signloom.files import cache_folder, digest
from signloom.llm.client import Failure, Llm, Prompt
from signloom.progress import counted, percent, say
from signloom.text.convention import Convention
from signloom.text.normalise import meaning_key
from signloom.text.words import text_statistics

FILTERS = "meaning", "paper"
INSTRUCTIONS = (
    f"Write {PER_SENTENCE} different paraphrases of the sentence, which is the translation of a "
    "sign-language clip. Write them in the language of the sentence. Vary the words and their "
    "order. Keep the tense, the register and the content: every number, name, date, place and "
    "negation stays, and nothing is added or left out."
)
# The paper gained on PHOENIX (80% distinct sentences, 37% singletons), but not on GSL
# (3% distinct) or LSA-T (50% singletons).
FEW_DISTINCT_SHARE = 0.2
MANY_SINGLETONS_SHARE = 0.45


class Reply(BaseModel):
    paraphrases: list[str] = Field(min_length=1, max_length=10)


@dataclass(frozen=True)
class ParaphraseReport:
    sentences: int
    """Distinct training sentences."""
    warnings: list[str]
    rows_left_out: int = 0
    """Rows of the table that cannot be used."""
    kept: int = 0
    rejected: dict[str, int] = field(default_factory=dict)
    bare: int = 0
    """Sentences left with no paraphrase, whatever the cause."""
    missing: int = 0
    """Sentences that the source file does not hold."""
    failed: int = 0
    """Sentences for which the LLM gave no usable reply."""
    requests: int = 0
    """Sentences whose reply was not in the cache at the start."""
    sample_prompt: str | None = None

    def plan(self) -> str:
        sentences = counted(self.sentences, "distinct training sentence")
        if self.sample_prompt is None:
            return f"The file holds {self.sentences - self.missing:,} of {sentences}."
        requests = counted(self.requests, "request")
        return f"{requests} to send for {sentences}. A sample prompt:\n\n{self.sample_prompt}"

    def summary(self, output: Path) -> str:
        kept, sentences = counted(self.kept, "paraphrase"), counted(self.sentences, "sentence")
        lines = [f"Kept {kept} of {sentences} in {output}."]
        if self.bare:
            absent = f" ({self.missing:,} not in the source file)" if self.missing else ""
            lines.append(f"Sentences with no paraphrase: {self.bare:,}{absent}.")
        if self.rejected:
            lines.append('Rejected, and listed under "rejected" in that file:')
            lines += [f"{count:>9,}  {reason}" for reason, count in self.rejected.items()]
        return "\n".join(lines)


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
    overwrite: bool = False,
) -> ParaphraseReport:
    """Write up to three paraphrases of each training sentence, from `llm` or the file `source`."""
    if bool(llm) == (source is not None):
        raise UsageError("Give either --llm NAME, to ask for paraphrases, or --from FILE.")
    if base_url and not llm:
        raise UsageError("--base-url names the server of --llm, and --from needs none.")
    if filter not in FILTERS:
        raise UsageError(f"--filter takes {' or '.join(FILTERS)}, not {filter!r}.")
    output = Path(output)
    earlier = _own_entries(output)
    # Lines of version 1 may have been edited, so their file is added to and they are not replaced.
    protected = [e for e in earlier if e.version == 1 and (e.paraphrases or e.rejected)]
    only_adds = {entry.version for entry in earlier} == {1}
    outputs.check(output, overwrite or only_adds, map(Path, [corpus, source or corpus]))

    table = read_corpus(corpus)
    options = SplitOptions.of(test_signers, dev_signers, no_holdout)
    split = choose_split(table, options, DEFAULT_FEWEST_DEV)
    if not (texts := [clip.text for clip in split.train if clip.text]):
        raise SignloomError(f"{corpus} has no training sentences. --no-holdout uses every clip.")
    if table.problems:
        say(f"Rows left out of {corpus}: {len(table.problems)}, the first on {table.problems[0]}.")
    sentences, convention = _distinct(texts), Convention.of(texts)
    check = _filter_named(filter, convention)
    report = ParaphraseReport(len(sentences), _warnings(texts), rows_left_out=len(table.problems))
    for warning in report.warnings:
        say(f"Warning: {warning}")
    if kept := {} if overwrite else entries_for(protected, sentences):
        say(
            f"Keeping {counted(len(kept), 'line')} that an earlier release wrote in {output}, "
            "in case you edited them. --overwrite makes them anew."
        )
    wanted = [sentence for sentence in sentences if sentence not in kept]

    if source is not None:
        offers = _from_file(Path(source), sentences)
        report = replace(report, missing=len(sentences) - len(offers))
    else:
        client = Llm(str(llm), base_url)
        report = replace(report, requests=client.pending(list(map(_prompt, wanted)), Reply))
        if dry_run:
            return replace(report, sample_prompt=_prompt(sentences[0]).render(Reply))
        offers = _from_llm(client, wanted)
        report = replace(report, failed=len(wanted) - len(offers))
    if dry_run:
        return report

    entries = select({s: offers[s].paraphrases for s in wanted if s in offers}, convention, check)
    for entry in entries:
        entry.llm, entry.filter = offers[entry.text].llm, filter
    _save(output, entries, [Entry(text=text, paraphrases=[], filter=filter) for text in sentences])
    entries += kept.values()
    reasons = Counter(rejection.reason for entry in entries for rejection in entry.rejected)
    return replace(
        report,
        kept=sum(len(entry.paraphrases) for entry in entries),
        rejected=dict(reasons.most_common()),
        bare=len(sentences) - sum(bool(entry.paraphrases) for entry in entries),
    )


def _distinct(texts: list[str]) -> list[str]:
    """Each sentence in its first spelling."""
    first: dict[str, str] = {}
    for text in texts:
        first.setdefault(meaning_key(text), text)
    return list(first.values())


def _warnings(sentences: Sequence[str]) -> list[str]:
    """Ways in which the training sentences resemble a corpus that gained nothing in the paper."""
    counts = text_statistics(sentences)
    found = []
    if counts.unique_sentences <= FEW_DISTINCT_SHARE * counts.sentences:
        found.append(
            f"Paraphrases may not help: {counts.sentences:,} training clips repeat only "
            f"{counts.unique_sentences:,} sentences. On such a corpus (GSL), Dal Bianco et al. "
            "found no gain in BLEU-4: it fell from 94.38 to 92.22."
        )
    if counts.singletons >= MANY_SINGLETONS_SHARE * counts.vocabulary:
        found.append(
            f"Paraphrases may not help: {percent(counts.singletons, counts.vocabulary)} of the "
            "training vocabulary are singletons, words that occur once. On such a corpus (LSA-T), "
            "Dal Bianco et al. found no gain: BLEU-4 went from 1.18 to 1.19."
        )
    return found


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


def _prompt(sentence: str) -> Prompt:
    return Prompt(INSTRUCTIONS, {"sentence": sentence})


def _from_llm(client: Llm, sentences: list[str]) -> dict[str, Entry]:
    replies = client.ask_all(list(map(_prompt, sentences)), Reply, "Paraphrasing")
    return {
        sentence: Entry(text=sentence, paraphrases=reply.paraphrases, llm=client.name)
        for sentence, reply in zip(sentences, replies, strict=True)
        if not isinstance(reply, Failure)
    }


def _own_entries(output: Path) -> list[Entry]:
    """The lines of a file that `paraphrase` wrote, edited or not. Any other file has none."""
    try:
        entries = read_entries(output) if output.is_file() else []
    except SignloomError:
        if outputs.is_ours(output):  # A later release wrote it.
            raise
        return []
    return entries if any(entry.filter for entry in entries) else []


def _save(output: Path, entries: list[Entry], blanks: list[Entry]) -> None:
    """New entries replace earlier ones, and a blank stands only where there is neither."""
    # Folds may finish at the same moment.
    with FileLock(cache_folder("locks") / digest(output.resolve())):
        lines: dict[str, list[Entry]] = {}
        for entry in _own_entries(output):
            lines.setdefault(meaning_key(entry.text), []).append(entry)
        for blank in blanks:
            lines.setdefault(meaning_key(blank.text), [blank])
        lines |= {meaning_key(entry.text): [entry] for entry in entries}
        write_entries(output, chain.from_iterable(lines.values()))
