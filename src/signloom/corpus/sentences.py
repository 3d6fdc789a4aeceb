"""Sentences without clips: a list to record, to choose among or to build from other signs."""

import re
from pathlib import Path

from signloom.corpus.clip import Sentence
from signloom.corpus.row import check_cells
from signloom.errors import SignloomError
from signloom.text import tables
from signloom.text.normalise import clean, meaning_key
from signloom.text.reading import read_text
from signloom.text.tables import Row

TEXT_NAMES = ("text", "sentence", "sentences", "phrase", "phrases", "translation")
GLOSS_NAMES = ("gloss", "glosses")
_HEADER = [TEXT_NAMES + GLOSS_NAMES]
_NOT_TEXT = (*tables.WORKBOOK_SUFFIXES, *tables.PARQUET_SUFFIXES, *tables.UNREAD_SUFFIXES)


def read_sentences(path: str | Path) -> list[Sentence]:
    """Plain lines, with any glosses after a tab, or a table with a text or gloss column.

    The order is kept, and so is the first spelling of a sentence that is listed twice.
    """
    path = Path(path)
    sentences: dict[str, Sentence] = {}
    for row in _rows(path):
        try:
            sentence = parse_sentence(row)
        except ValueError as error:
            raise SignloomError(f"{path}, line {row.line}: {error}.") from None
        if sentence.label:
            sentences.setdefault(meaning_key(sentence.label), sentence)
    if not sentences:
        raise SignloomError(f"{path} holds no sentence. Write one on each line.")
    return list(sentences.values())


def parse_sentence(row: Row) -> Sentence:
    cells = row.checked()
    text, gloss = (
        clean(next((cells[name] for name in names if name in cells), ""))
        for names in (TEXT_NAMES, GLOSS_NAMES)
    )
    check_cells("the sentence", text, gloss)
    return Sentence(text, gloss, row.line)


def _rows(path: Path) -> list[Row]:
    suffix = path.suffix.lower()
    if suffix in _NOT_TEXT:
        return tables.read_rows(path, _HEADER)
    text = read_text(path)
    lines = tables.physical_lines(path, text)
    if suffix in tables.JSON_SUFFIXES or _has_header(lines, suffix == ".csv"):
        return tables.table_in_text(path, text, _HEADER).rows
    # A list that was copied from a chatbot may stand between Markdown fences.
    lines = ["" if line.startswith("```") else line for line in lines]
    if suffix == ".csv":
        lines = [_only_cell(path, number, line) for number, line in enumerate(lines, 1)]
    parts = (line.rstrip().partition("\t") for line in lines)
    return [Row(n, {"text": text, "gloss": gloss}) for n, (text, _, gloss) in enumerate(parts, 1)]


def _only_cell(path: Path, number: int, line: str) -> str:
    """A spreadsheet quotes a sentence that holds a comma, even in a single column."""
    if quoted := re.fullmatch(r'"((?:[^"]|"")*)"[,;\s]*', line):
        return quoted[1].replace('""', '"')
    line = line.rstrip(",; \r\n")
    if re.search(r"[,;|](?! )", line):
        raise SignloomError(
            f"{path}, line {number} has several cells. Name the columns text and gloss in a header."
        )
    return line


def _has_header(lines: list[str], is_csv: bool) -> bool:
    """A plain list may have "Text" or "Call, text, or write" as a sentence, which is no header."""
    if tables.find_header(lines, [TEXT_NAMES, (*GLOSS_NAMES, "path", "id")]):
        return True
    if not (found := tables.find_header(lines, _HEADER)):
        return False
    index, separator = found
    above = [line for line in (line.strip(",;|\t \r\n") for line in lines[:index]) if line]
    if separator in lines[index].strip():
        is_table = separator == "\t" or (is_csv and not above)
        is_prose = not is_table and f"{separator} " in lines[index]
        # A title does not fill several cells.
        has_title = (is_csv or separator == "\t") and not any(separator in each for each in above)
        return not is_prose and (not above or has_title)
    return len(above) <= is_csv
