"""Files that people saved, as text."""

import re
from pathlib import Path

import chardet

from signloom.errors import SignloomError
from signloom.progress import say

MAX_FILE_BYTES = 256 * 2**20
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
CODE_PAGES = (
    *(f"cp{n}" for n in (850, 866, 874, 932, 949, *range(1250, 1259))),
    *("big5hkscs", "gb18030", "mac-roman"),
    *("euc_jis_2004", "iso8859-5", "iso8859-7", "koi8-r", "koi8-u"),
)
"""Those of spreadsheets and older Unix systems. Given all of its encodings, chardet often takes a
small table for a rare one."""
PRIORS = {"cp1252": 2, "mac-roman": 1.9, "cp1254": 1.7, "cp1257": 1.6, "cp1250": 1.5, "cp850": 1.5}
"""Factors on chardet's scores, 1 for the rest. A few accents fit many code pages about equally
well, so a rival must clearly beat Windows-1252."""


def check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise SignloomError(
            f"{path} holds {size_bytes / 2**20:,.0f} MB; the limit for a table, transcript or "
            f"subtitle file is {MAX_FILE_BYTES // 2**20} MB. Split it into smaller files."
        )


def read_bytes(path: Path) -> bytes:
    try:
        check_size(path, path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise SignloomError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: str | Path) -> str:
    """The text of a file in Unicode or a common code page, with its line ends as they are."""
    content = read_bytes(Path(path))
    guesses = chardet.detect_all(
        content,
        ignore_threshold=True,
        max_bytes=MAX_FILE_BYTES,
        include_encodings=UNICODE + CODE_PAGES,
        compat_names=False,
        no_match_encoding=None,
    )
    scores = {guess["encoding"] or "utf-8": guess["confidence"] for guess in guesses}
    encoding = max(scores, key=lambda name: scores[name] * PRIORS.get(name, 1))
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        raise SignloomError(f"{path} is not text, or is damaged. Save it as UTF-8.") from None
    if encoding in CODE_PAGES and (word := re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", text)):
        _check_not_mixed(path, content)
        say(f"Reading {path} as {encoding}. If {word[0]!r} looks wrong, save it as UTF-8.")
    return text


def _check_not_mixed(path: str | Path, content: bytes) -> None:
    """One row from another program turns UTF-8 into a code page, in which "ü" would read "Ã¼"."""
    text = content.decode(errors="replace")
    if 2 * text.count("\ufffd") < len(text) - len(text.encode("ascii", "ignore")):
        line = text.count("\n", 0, text.find("\ufffd")) + 1
        raise SignloomError(f"{path}, line {line} is not UTF-8, unlike the rest. Type it again.")
