"""The one rule for writing a user's files.

Signloom replaces a file only if it wrote exactly those bytes there, or the user asked for it with
`overwrite`. It never replaces an input.

Each file written leaves an empty receipt in a hidden `.signloom` folder beside it, named after the
file's name and content. Receipts move and are copied with their folder, outlive the cache, and need
no lock. If a receipt is lost, signloom only refuses to replace that file.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from signloom import files
from signloom.errors import UsageError

RECEIPTS = ".signloom"

_permitted: dict[Path, Path] = {}
"""The files that `check` was told to overwrite, each with the receipt for what it held then."""


def check(paths: Path | Iterable[Path], overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before the work, the `paths` that may not or cannot be written."""
    paths = [paths] if isinstance(paths, Path) else list(paths)
    targets = Counter(map(_target, paths))
    if twice := [target for target, uses in targets.items() if uses > 1]:
        raise UsageError(
            f"Two outputs would both be written to {twice[0]}. Give each its own name."
        )
    for folder in {target.parent for target in targets}:
        files.check_output_folder(folder)
    existing = [path for path in paths if path.exists()]
    read = {_inode(path) for path in set(inputs) if path.exists()} if existing else set()
    for path in existing:
        if not path.is_file():
            kind = "a folder" if path.is_dir() else "not a plain file"
            raise UsageError(f"{path} is {kind}. Name a file for the output.")
        if _inode(path) in read:
            raise UsageError(f"{path} is an input, and is never replaced. Choose another output.")
    for target in map(_target, existing):
        _permitted.pop(target, None)
        if overwrite:
            _permitted[target] = _receipt(target, target)
    if not overwrite and (foreign := [path for path in existing if not is_ours(path)]):
        raise _refusal(foreign)


@contextmanager
def writing(path: Path, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds.

    The rule is applied again at that moment, as the file may have been edited during the work.
    What `check` was told to overwrite in this process may be replaced.
    """
    target = _target(path)
    with files.atomic(target, durable) as partial:
        yield partial
        old = _receipt(target, target) if target.exists() else None
        if old and not old.exists() and _permitted.get(target) != old:
            raise _refusal([path])
        new = _receipt(target, partial)
        _keep(new)
    _permitted.pop(target, None)
    if old and old != new:
        with suppress(OSError):
            old.unlink()


def write_text(path: Path, text: str) -> None:
    with writing(path) as partial:
        files.write_text(partial, text)


def write_json(path: Path, value: object) -> None:
    with writing(path) as partial:
        files.write_json(partial, value)


def is_ours(path: Path) -> bool:
    """Whether signloom wrote this file, and nobody has changed it since."""
    return path.is_file() and _receipt(_target(path), path).exists()


def adopt(path: Path) -> None:
    """Count a file as ours as it stands, where the caller has other proof that it is."""
    _keep(_receipt(_target(path), path))


def _target(path: Path) -> Path:
    """A link is written through, and so stays a link."""
    return Path(os.path.realpath(path))


def _inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _receipt(target: Path, content: Path) -> Path:
    return target.parent / RECEIPTS / files.digest(target.name, files.file_hash(content))


def _keep(receipt: Path) -> None:
    # In a shared folder the receipts may be another user's. The output is still worth having.
    with suppress(OSError):
        receipt.parent.mkdir(exist_ok=True)
        receipt.touch()


def _refusal(paths: list[Path]) -> UsageError:
    more = f" (and {len(paths) - 1} more files)" if paths[1:] else ""
    return UsageError(
        f"{paths[0]}{more} would be overwritten, but signloom did not write it or it has been "
        "edited since. Choose another output, or add --overwrite to replace it."
    )
