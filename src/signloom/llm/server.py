"""One request to an OpenAI-compatible server, with the right key and no other."""

import os
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from signloom.errors import SignloomError, UsageError, needs_extra
from signloom.llm.faults import (
    BUSY_ATTEMPTS,
    HANG_ATTEMPTS,
    REPLY_ATTEMPTS,
    BadReply,
    ServerFault,
    lasting_cause,
)
from signloom.llm.prompt import Prompt

OPENAI_URL = "https://api.openai.com/v1"
CONNECT_TIMEOUT_S = 10
LONGEST_WAIT_S = 600


class Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class Choice(BaseModel):
    message: Message = Message()
    finish_reason: str | None = None


class Tokens(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class Completion(BaseModel):
    """The parts of a response that we read. The openai library does not check them."""

    choices: list[Choice] = Field(min_length=1)
    usage: Tokens | None = None

    def text(self) -> str:
        choice = self.choices[0]
        if choice.finish_reason == "length":
            raise BadReply("the reply was cut off at the server's length limit")
        if choice.finish_reason == "content_filter":
            raise BadReply("the server's content filter stopped the reply")
        if choice.message.refusal:
            raise BadReply("the model refused")
        return choice.message.content or ""


def server_url(base_url: str | None) -> str:
    """The address to use, refusing one that is malformed or would put a secret into messages."""
    url = (_openai_url() if base_url is None else base_url).strip().rstrip("/")
    with suppress(ValueError):
        parts = urlsplit(url)
        is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if is_http and url.isprintable() and not (parts.query or "@" in parts.netloc):
            return url
    raise UsageError(
        "--base-url takes an address such as http://localhost:11434/v1, with no password or "
        "query in it. A key goes in the environment variable SIGNLOOM_LLM_KEY."
    )


def _openai_url() -> str:
    """The one server that OPENAI_API_KEY is meant for."""
    return (os.environ.get("OPENAI_BASE_URL") or OPENAI_URL).strip().rstrip("/")


class Server:
    def __init__(self, url: str, model: str, timeout_s: float) -> None:
        with needs_extra("llm"):
            import openai

        self._url, self._model, self._timeout_s = url, model, timeout_s
        self._has_answered = False
        is_openai = url == _openai_url()
        self._key_variable = "OPENAI_API_KEY" if is_openai else "SIGNLOOM_LLM_KEY"
        self._key = os.environ.get(self._key_variable, "").strip()
        if url == OPENAI_URL and not self._key:
            raise UsageError(
                f"To use {model!r} at OpenAI, set {self._key_variable}. "
                "For another server, give --base-url."
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"{self._key_variable} holds characters that no key has.")
        key = self._key or "none"
        self._client = openai.OpenAI(
            base_url=url,
            api_key=key,
            default_headers={"Authorization": f"Bearer {key}"},
            timeout=openai.Timeout(timeout_s, connect=CONNECT_TIMEOUT_S),
            max_retries=0,
        )
        # The library also fills headers from OPENAI_* variables, which are not for other servers.
        self._withheld = {
            name: openai.Omit()
            for name in self._client.default_headers
            if not is_openai
            and name.lower() not in ("accept", "authorization", "content-type", "user-agent")
        }

    def close(self) -> None:
        self._client.close()

    def complete(self, prompt: Prompt, reply: type[BaseModel]) -> Completion:
        """Ask once. No sampling option is sent, as reasoning models reject them."""
        import openai

        schema = openai.pydantic_function_tool(reply)["function"]["parameters"]
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._model,
                messages=[
                    {"role": "system", "content": prompt.system_message(reply)},
                    {"role": "user", "content": prompt.user_message()},
                ],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": reply.__name__, "strict": True, "schema": schema},
                },
                extra_headers=self._withheld,
            )
        except openai.APIStatusError as error:
            self._has_answered = True
            wait_s = _seconds(error.response.headers.get("retry-after", ""))
            raise self._status_fault(error.status_code, error.response.text, wait_s) from None
        except openai.APIConnectionError as error:
            raise self._connection_fault(type(error.__cause__).__name__) from None
        self._has_answered = True
        try:
            return Completion.model_validate_json(response.content)
        except ValidationError:
            raise ServerFault("the response is not a chat completion", REPLY_ATTEMPTS) from None

    def _status_fault(self, status: int, body: str, wait_s: float | None) -> Exception:
        if self._key:
            body = body.replace(self._key, "[key]")
        said = f"HTTP {status}: {' '.join(body.split())[:300]}"
        if cause := lasting_cause(status, body):
            cause = cause.format(key_variable=self._key_variable, model=self._model)
            return SignloomError(f"{self._url} {cause}. ({said})")
        if wait_s is not None and wait_s > LONGEST_WAIT_S:
            return SignloomError(f"{self._url} asks to try again in {wait_s:.0f} s. ({said})")
        is_busy = status in (408, 409, 429) or status >= 500
        return ServerFault(said, BUSY_ATTEMPTS if is_busy else 1, wait_s)

    def _connection_fault(self, kind: str) -> Exception:
        # Told by name, because openai releases differ in the HTTP library that they use.
        if kind in ("ConnectError", "ConnectTimeout") and not self._has_answered:
            return SignloomError(
                f"Cannot reach {self._url}. Check --base-url, and that the server is running."
            )
        if kind.endswith("Timeout"):
            return ServerFault(f"no answer within {self._timeout_s:g} s", HANG_ATTEMPTS)
        return ServerFault("the connection broke", BUSY_ATTEMPTS)


def _seconds(retry_after: str) -> float | None:
    """Read a Retry-After header, which holds seconds or a date."""
    with suppress(ValueError):
        return max(0.0, float(retry_after))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
