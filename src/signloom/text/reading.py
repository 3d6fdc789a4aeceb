"""Files that people saved, as text."""

import math
import re
from pathlib import Path

from charset_normalizer import from_bytes

from signloom.errors import SignloomError
from signloom.progress import say

MAX_FILE_BYTES = 256 * 2**20
UNICODE = ("ascii", "utf_8", "utf_16", "utf_32")
# Almost any bytes fit Windows-1252, so it must read at least as well as its rivals. These are not
# read themselves: the detector can tell that one is likelier, but often not which.
RIVALS = ("cp1251", "cp1253", "mac_roman")
MAX_CHAOS = 0.2
"""The detector's usual bound on how little a reading may look like language."""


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
    """The text of a UTF-8, UTF-16 or Windows-1252 file, with its line ends as they are."""
    # With its own threshold the detector can pass over sound UTF-8 whose text looks untidy.
    matches = from_bytes(
        read_bytes(Path(path)),
        threshold=math.inf,
        cp_isolation=[*UNICODE, "cp1252", *RIVALS],
        preemptive_behaviour=False,
    )
    fits = {name: match for match in matches for name in match.could_be_from_charset}
    name = next((name for name in (*UNICODE, "cp1252") if name in fits), None)
    least_chaos = min((match.chaos for match in matches), default=0)
    if name is None or (name == "cp1252" and fits[name].chaos > min(least_chaos, MAX_CHAOS)):
        raise SignloomError(
            f"{path} does not look like UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8."
        )
    text = str(fits[name]).removeprefix("\ufeff")
    # Central European and Turkish code pages can still pass, so the user is shown a word to check.
    if name == "cp1252" and (word := re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", text)):
        say(f"Reading {path} as Windows-1252. If {word[0]!r} looks wrong, save it as UTF-8.")
    return text
