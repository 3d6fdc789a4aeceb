"""The parts of a fold's clips that a report scores on their own."""

from collections.abc import Callable

from signloom.studies.outcome import Translation

Part = Callable[[Translation], bool]
"""Picks some of a fold's clips."""


def tested(clip: Translation) -> bool:
    return not clip.kept_back


def new_sentence(clip: Translation) -> bool:
    return tested(clip) and not clip.seen_sentence


def seen_signer(clip: Translation) -> bool:
    return clip.seen_signer is True


def unseen_signer(clip: Translation) -> bool:
    return clip.seen_signer is False


def tested_on(signer: str | None) -> Part:
    return lambda clip: tested(clip) and clip.signer == signer
