"""Many requests at once: retries, the count of tokens, and when to give up."""

import random
import threading
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from signloom.errors import SignloomError
from signloom.files import write_text
from signloom.llm.faults import REPLY_ATTEMPTS, BadReply, Failure, ServerFault
from signloom.llm.prompt import Prompt
from signloom.llm.server import Server, Tokens
from signloom.progress import progress

FIRST_WAIT_S = 0.5
LONGEST_BACKOFF_S = 30
# After this many prompts in a row that the server failed, the rest would fail too.
FAILURES_IN_A_ROW = 8

Reply = TypeVar("Reply", bound=BaseModel)


@dataclass
class Usage:
    """Totals since the client was made. Requests and tokens include those of retries."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached: int = 0
    failed: int = 0

    def __str__(self) -> str:
        return (
            f"{self.requests:,} requests, {self.prompt_tokens:,} tokens in, "
            f"{self.completion_tokens:,} out, {self.cached:,} cached, {self.failed:,} failed"
        )


class Job(Generic[Reply]):
    """It uses threads, which also work under a notebook's event loop."""

    def __init__(self, server: Server, reply: type[Reply], usage: Usage) -> None:
        self._server, self._reply, self._usage = server, reply, usage
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._error: Exception | None = None
        self._failures_in_a_row = 0

    def run(
        self, prompts: dict[Path, Prompt], concurrency: int, label: str
    ) -> dict[Path, Reply | Failure]:
        """Each good reply is written to its prompt's path as it arrives."""
        replies = {}
        # This pool's threads are daemons, so Ctrl-C does not wait for a server that hangs.
        with ThreadPool(concurrency) as pool, progress(label, len(prompts)) as advance:
            try:
                for path, reply in pool.imap_unordered(self._ask_and_keep, prompts.items()):
                    replies[path] = reply
                    if not self._stopped.is_set():
                        self._usage.failed += isinstance(reply, Failure)
                        advance(note=str(self._usage))
            finally:
                self._stopped.set()
        if self._error:
            raise self._error
        return replies

    def _ask_and_keep(self, item: tuple[Path, Prompt]) -> tuple[Path, Reply | Failure]:
        """A lasting fault stops new requests, while those under way still reach the cache."""
        path, prompt = item
        try:
            return path, self._ask_with_retries(prompt, path)
        except (SignloomError, OSError) as error:
            self._error = self._error or error
            self._stopped.set()
            return path, Failure(str(error))

    def _ask_with_retries(self, prompt: Prompt, path: Path) -> Reply | Failure:
        bad_replies = faults = 0
        while not self._stopped.is_set():
            try:
                return self._ask(prompt, path)
            except BadReply as bad:
                bad_replies += 1
                if bad_replies == REPLY_ATTEMPTS:
                    return Failure(str(bad))
            except ServerFault as fault:
                faults += 1
                if faults >= fault.attempts:
                    return self._give_up(fault)
                backoff_s = min(FIRST_WAIT_S * 2 ** (faults - 1), LONGEST_BACKOFF_S)
                wait_s = backoff_s if fault.wait_s is None else fault.wait_s
                self._stopped.wait(wait_s * random.uniform(1, 1.2))
        return Failure("stopped")

    def _ask(self, prompt: Prompt, path: Path) -> Reply:
        with self._lock:
            self._usage.requests += 1
        completion = self._server.complete(prompt, self._reply)
        tokens = completion.usage or Tokens()
        with self._lock:
            self._failures_in_a_row = 0
            self._usage.prompt_tokens += tokens.prompt_tokens or 0
            self._usage.completion_tokens += tokens.completion_tokens or 0
        text = completion.text()
        try:
            reply = self._reply.model_validate_json(text, strict=True)
        except ValidationError:
            raise BadReply("the reply does not fit the schema") from None
        write_text(path, text)
        return reply

    def _give_up(self, fault: ServerFault) -> Failure:
        with self._lock:
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= FAILURES_IN_A_ROW:
                raise SignloomError(
                    f"The LLM server failed {FAILURES_IN_A_ROW} prompts in a row ({fault}). "
                    "Its replies so far are cached, so a new run goes on from here."
                )
        return Failure(str(fault))
