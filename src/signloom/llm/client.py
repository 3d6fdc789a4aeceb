"""The one LLM client: checked replies, retries, bounded concurrency and a cache on disk."""

import os
import random
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel, Field, ValidationError

from signloom.errors import SignloomError
from signloom.files import cache_folder, digest, write_text
from signloom.llm.faults import REPLY_ATTEMPTS, BadReply, Failure, ServerFault
from signloom.llm.prompt import Prompt
from signloom.llm.server import Server, Tokens, server_url
from signloom.progress import progress, say
from signloom.settings import Settings

__all__ = ["Failure", "Llm", "Prompt", "Usage"]

CACHE_VERSION = 1
FIRST_WAIT_S = 0.5
LONGEST_BACKOFF_S = 30
# After this many prompts in a row that the server failed, the rest would fail too.
FAILURES_IN_A_ROW = 8

Reply = TypeVar("Reply", bound=BaseModel)


class Limits(Settings):
    """Set by the environment variables SIGNLOOM_LLM_CONCURRENCY and SIGNLOOM_LLM_TIMEOUT_S."""

    concurrency: int = Field(8, ge=1, le=256)
    timeout_s: float = Field(120, gt=0, le=86400)

    @classmethod
    def from_environment(cls) -> "Limits":
        values = {name: os.environ.get(f"SIGNLOOM_LLM_{name.upper()}") for name in cls.model_fields}
        given = {name: value for name, value in values.items() if value}
        return cls.parse(given, "the SIGNLOOM_LLM_* variables")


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


class Llm:
    """A chat model on an OpenAI-compatible server; without `base_url`, on OpenAI's."""

    def __init__(self, name: str, base_url: str | None = None) -> None:
        self.name = name
        self.base_url = server_url(base_url)
        self.limits = Limits.from_environment()
        self.usage = Usage()

    def pending(self, prompts: Sequence[Prompt], reply: type[BaseModel]) -> int:
        """How many distinct prompts have no cached reply. It needs no key and no server."""
        return sum(_cached(path, reply) is None for path in set(self._paths(prompts, reply)))

    def ask_all(
        self, prompts: Sequence[Prompt], reply: type[Reply], label: str
    ) -> list[Reply | Failure]:
        """One reply or Failure for each prompt, in order. Equal prompts are asked once."""
        paths = self._paths(prompts, reply)
        distinct = dict(zip(paths, prompts, strict=True))
        replies: dict[Path, Reply | Failure] = {
            path: cached for path in distinct if (cached := _cached(path, reply)) is not None
        }
        self.usage.cached += len(replies)
        if missing := {path: prompt for path, prompt in distinct.items() if path not in replies}:
            with closing(Server(self.base_url, self.name, self.limits.timeout_s)) as server:
                job = _Job(server, reply, self.usage)
                replies |= job.run(missing, self.limits.concurrency, label)
        say(f"{label}: {self.name} so far: {self.usage}")
        reasons = Counter(each.reason for each in replies.values() if isinstance(each, Failure))
        for reason, count in reasons.most_common(3):
            say(f"  {count} failed: {reason}")
        return [replies[path] for path in paths]

    def _paths(self, prompts: Sequence[Prompt], reply: type[BaseModel]) -> list[Path]:
        # The address is part of the key, as llama.cpp answers to any model name.
        model = digest(CACHE_VERSION, self.base_url, self.name, reply.model_json_schema())
        folder = cache_folder("llm") / model
        return [folder / f"{digest(prompt.instructions, prompt.data)}.json" for prompt in prompts]


def _cached(path: Path, reply: type[Reply]) -> Reply | None:
    try:
        return reply.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


class _Job(Generic[Reply]):
    """One batch of requests. It uses threads, which also work under a notebook's event loop."""

    def __init__(self, server: Server, reply: type[Reply], usage: Usage) -> None:
        self._server, self._reply, self._usage = server, reply, usage
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._error: Exception | None = None
        self._failures_in_a_row = 0

    def run(
        self, prompts: dict[Path, Prompt], concurrency: int, label: str
    ) -> dict[Path, Reply | Failure]:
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
