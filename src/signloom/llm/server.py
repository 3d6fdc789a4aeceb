"""One chat request to an OpenAI-compatible server, with the right key and no other."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from signloom.errors import SignloomError, UsageError, needs_extra

OPENAI_URL = "https://api.openai.com/v1"
CONNECT_TIMEOUT_S = 10
RETRIES = 2
BUSY_RETRIES = 14
"""With the openai client's backoff, these outlast a rate limit's one-minute window."""

# Gemini says "exceeded your current quota" of a per-minute limit, so those words prove nothing.
NO_CREDIT = re.compile(r"insufficient[_ ]quota|credit balance", re.I)
NO_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|valid) model|model\b.*\b(not found|not exist)", re.I
)


class RequestError(Exception):
    """This prompt got no usable reply. Others may."""


class BadReplyError(RequestError):
    """The server answered, but not usably. Asking again may help."""


class UnavailableError(RequestError):
    """The server gave no answer through every retry, which is no fault of the prompt."""


class BusyError(UnavailableError):
    """A rate limit, a server error or a broken connection: waiting may help."""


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
    """The parts of a response that we read. The openai library does not validate them."""

    choices: list[Choice] = Field(min_length=1)
    usage: Tokens | None = None

    def text(self) -> str:
        choice = self.choices[0]
        if choice.finish_reason == "length":
            raise BadReplyError("the reply was cut off at the server's length limit")
        if choice.finish_reason == "content_filter":
            raise BadReplyError("the server's content filter stopped the reply")
        if choice.message.refusal:
            raise BadReplyError("the model refused")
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
    """`on_sent` is told how many requests each call took, retries included."""

    def __init__(
        self, url: str, model: str, timeout_s: float, on_sent: Callable[[int], None]
    ) -> None:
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
            on_call_finished=lambda call: on_sent(call.attempts_sent),
        )
        # X-Stainless headers describe the user's machine, and go nowhere. Those that the library
        # fills from OPENAI_* variables go only to OpenAI.
        basic = "accept", "authorization", "content-type", "user-agent"
        self._omitted = {
            name: openai.Omit()
            for name in self._client.default_headers
            if name.startswith("X-Stainless") or not (is_openai or name.lower() in basic)
        }

    def close(self) -> None:
        self._client.close()

    def complete(self, system: str, user: str, reply: type[BaseModel]) -> Completion:
        """Raises SignloomError for a fault that every further request would meet too."""
        # A few retries first, so that a hang, a wrong address or an empty account is reported soon.
        with suppress(BusyError):
            return self._request(system, user, reply, RETRIES)
        return self._request(system, user, reply, BUSY_RETRIES)

    def _request(self, system: str, user: str, reply: type[BaseModel], retries: int) -> Completion:
        """No sampling option is sent, as reasoning models reject them."""
        import openai

        schema: Any = openai.pydantic_function_tool(reply)["function"]["parameters"]
        chat = self._client.with_options(max_retries=retries).chat
        try:
            response = chat.completions.with_raw_response.create(
                model=self._model,
                messages=[{"role": "system", "content": system}, {"role": "user", "content": user}],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": reply.__name__, "strict": True, "schema": schema},
                },
                extra_headers=self._omitted,
            )
        except openai.APIStatusError as error:
            self._has_answered = True
            wait = error.response.headers.get("retry-after")
            raise self._status_error(error.status_code, error.response.text, wait) from None
        except openai.APIConnectionError as error:
            raise self._connection_error(type(error.__cause__).__name__) from None
        self._has_answered = True
        try:
            return Completion.model_validate_json(response.content)
        except ValidationError:
            raise BadReplyError("the response is not a chat completion") from None

    def _status_error(self, status: int, body: str, wait: str | None) -> Exception:
        body = body.replace(self._key, "[key]") if self._key else body
        said = f"HTTP {status}: {' '.join(body.split())[:300]}"
        if status == 402 or NO_CREDIT.search(body):
            cause = "says that the account is out of quota. Add credit, then run this again"
        elif status in (401, 403):
            cause = f"did not accept the key. Set {self._key_variable} to one for this model"
        elif status == 404 or (status == 400 and NO_MODEL.search(body)):
            cause = (
                f"does not know the model {self._model!r}, or the address is wrong "
                "(most end in /v1)"
            )
        elif status in (408, 409, 429) or status >= 500:
            return BusyError(f"{said} (Retry-After: {wait})" if wait else said)
        else:
            return RequestError(said)
        return SignloomError(f"{self._url} {cause}. ({said})")

    def _connection_error(self, kind: str) -> Exception:
        """`kind` names the error of the openai client's HTTP library."""
        if kind in ("ConnectError", "ConnectTimeout") and not self._has_answered:
            return SignloomError(
                f"Cannot reach {self._url}. Check --base-url, and that the server is running."
            )
        if kind.endswith("Timeout"):
            return UnavailableError(f"no answer within {self._timeout_s:g} s")
        return BusyError("the connection broke")
