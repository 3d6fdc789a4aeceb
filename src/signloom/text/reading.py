"""Files that people saved, as text."""

from pathlib import Path

from charset_normalizer import from_bytes

from signloom.errors import SignloomError

MAX_FILE_BYTES = 256 * 2**20
# Left to choose among every code page, the detector takes short German tables for Baltic or Arabic.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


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
    match = from_bytes(read_bytes(Path(path)), cp_isolation=ENCODINGS).best()
    if match is None:
        raise SignloomError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.")
    return str(match).removeprefix("\ufeff")
