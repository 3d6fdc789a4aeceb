"""The one LLM client: it asks only for the replies that its cache on disk lacks."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from signloom.files import cache_folder, digest
from signloom.llm.faults import Failure
from signloom.llm.job import Job, Reply, Usage
from signloom.llm.prompt import Prompt
from signloom.llm.server import Server, server_url
from signloom.progress import say
from signloom.settings import Settings

__all__ = ["Failure", "Llm", "Prompt", "Usage"]

CACHE_VERSION = 1


class Limits(Settings):
    """Set by the environment variables SIGNLOOM_LLM_CONCURRENCY and SIGNLOOM_LLM_TIMEOUT_S."""

    concurrency: int = Field(8, ge=1, le=256)
    timeout_s: float = Field(120, gt=0, le=86400)

    @classmethod
    def from_environment(cls) -> Limits:
        values = {name: os.environ.get(f"SIGNLOOM_LLM_{name.upper()}") for name in cls.model_fields}
        given = {name: value for name, value in values.items() if value}
        return cls.parse(given, "the SIGNLOOM_LLM_* variables")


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
                job = Job(server, reply, self.usage)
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
    except FileNotFoundError, ValidationError:
        return None
