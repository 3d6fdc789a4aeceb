"""Times as people type them."""

import re

_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?((?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,2})?)")
_MAX_LENGTH = 40


def parse_seconds(text: str) -> float:
    """Read `1.5`, `1,5`, `0:01.5` or `00:00:01.500`. Raises ValueError for anything else."""
    match = len(text) <= _MAX_LENGTH and _TIME.fullmatch(text.strip())
    if match:
        hours, minutes, seconds = match[1], match[2], float(match[3].replace(",", "."))
        if minutes is None:
            return seconds
        if seconds < 60 and (hours is None or int(minutes) < 60):
            return round(int(hours or 0) * 3600 + int(minutes) * 60 + seconds, 9)
    raise ValueError(f"{text!r} is not a time such as 1.5 (seconds) or 00:00:01.500")
