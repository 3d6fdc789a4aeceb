"""Errors that a user can put right. The command line prints them as a sentence."""

from collections.abc import Iterator
from contextlib import contextmanager


class SignloomError(Exception):
    """An input cannot be used. The message names it, the cause and the way out."""

    exit_status = 1


class UsageError(SignloomError):
    """The call is wrong: an unknown setting or signer, or options that contradict each other."""

    exit_status = 2


class ClipError(SignloomError):
    """One clip cannot be used. The work on the others can go on."""


class NoSigningError(ClipError):
    """The clip can be read, but holds no signing that the model can use."""


def first_line(error: BaseException) -> str:
    """A library's long message, cut to fit within a sentence of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap imports of optional libraries, so that a missing one names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SignloomError(
            f"This needs {error.name}, which comes with signloom's '{extra}' extra. "
            f'In a clone of signloom, run: pip install ".[{extra}]"'
        ) from error
