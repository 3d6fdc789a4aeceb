"""What can go wrong with one request, and what to do about it."""

import re
from dataclasses import dataclass

REPLY_ATTEMPTS = 3
HANG_ATTEMPTS = 3
# With doubling waits this outlasts a rate limit's one-minute window.
BUSY_ATTEMPTS = 9


@dataclass(frozen=True)
class Failure:
    """Stands in for a reply that could not be had. It is never cached."""

    reason: str


class BadReply(Exception):
    """The model answered, but not usably."""


class ServerFault(Exception):
    """The server did not answer. `wait_s` is how long it asked us to wait, if it said."""

    def __init__(self, reason: str, attempts: int, wait_s: float | None = None) -> None:
        super().__init__(reason)
        self.attempts = attempts
        self.wait_s = wait_s


def lasting_cause(status: int, body: str) -> str | None:
    """Name a fault that every further request would meet too. Providers differ in their codes."""
    # Rate-limit messages may link to a billing page, so the bare word proves nothing.
    no_credit = re.search(r"insufficient[_ ]quota|current quota|credit balance", body, re.I)
    no_model = re.search(
        r"model_not_found|(invalid|unknown|valid) model|model\b.*\b(not found|not exist)",
        body,
        re.I,
    )
    if status == 402 or no_credit:
        return "says that the account is out of quota. Add credit, then run this again"
    if status in (401, 403):
        return "did not accept the key. Set {key_variable} to a key that may use this model"
    if status == 404 or (status == 400 and no_model):
        return "does not know the model {model!r}, or the address is wrong (most end in /v1)"
    return None
