"""Requests to the Hub: one timeout, one retry policy, and failures as HubError.

Left alone, huggingface_hub waits for ever on most requests, retries some and not others, and obeys a
Retry-After of any length. `_Client` raises temporary faults as an exception that the library does not know,
so they all reach `call`.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from time import sleep
from typing import Any

from huggingface_hub import HfApi, get_session, get_token, hf_raise_for_status, set_client_factory
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import build_hf_headers, httpx, parse_ratelimit_headers  # type: ignore[attr-defined]
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt
from tqdm import tqdm

from selftrain.errors import HubError

TIMEOUT = 90.0  # seconds of silence; the Hub can take a minute over a commit
ATTEMPTS = 5
LONGEST_WAIT = 301  # seconds; the Hub counts requests over five minutes


class PassingFault(Exception):
    """A failure that is worth another try, no sooner than `retry_after` seconds from now."""

    def __init__(self, cause: str, retry_after: int = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class _Client(httpx.Client):
    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        request.extensions["timeout"] = httpx.Timeout(TIMEOUT).as_dict()
        try:
            response = super().send(request, **options)
            is_page = response.read().lstrip()[:14].lower().startswith((b"<!doctype html", b"<html"))
        except httpx.TimeoutException as error:
            raise PassingFault(f"{request.url.host} did not answer for {TIMEOUT:g} seconds") from error
        except httpx.TransportError as error:
            raise PassingFault(f"the connection to {request.url.host} failed: {error}") from error
        if response.status_code in (408, 429) or response.is_server_error:
            raise PassingFault(_status(response) + _reason(response), _asked_wait(response))
        if is_page and response.is_success:
            raise PassingFault(f"{request.url.host} sent a web page in place of an answer")
        return response


@contextmanager
def connect() -> Iterator[HfApi]:
    """The Hub's client with the user's token, if any. Make each of its requests inside `call`."""
    options = {"event_hooks": get_session().event_hooks, "follow_redirects": True, "timeout": None}
    set_client_factory(partial(_Client, **options))  # type: ignore[arg-type]
    try:
        yield HfApi(token=call(HfApi(), "finding your Hub token", get_token))
    finally:
        set_client_factory(partial(httpx.Client, **options))  # type: ignore[arg-type]


def call[T](api: HfApi, doing: str, action: Callable[[], T]) -> T:
    """Run `action`, and retry it after a temporary fault. It must be safe to repeat."""

    def report(cause: object) -> str:
        text = f"{doing}: {cause}"
        text = text.replace(api.token, "<token>") if isinstance(api.token, str) else text
        return re.sub(r"Bearer [^'\"]+", "Bearer <token>", text)

    def wait(state: RetryCallState) -> float:
        fault = _passing(state.outcome.exception() if state.outcome else None)
        return float(min(max(2**state.attempt_number, fault.retry_after if fault else 0), LONGEST_WAIT))

    def announce(state: RetryCallState) -> None:
        fault = _passing(state.outcome.exception() if state.outcome else None)
        tqdm.write(report(f"{fault}; trying again in {state.upcoming_sleep:g} seconds"), file=sys.stderr)

    retrying = Retrying(
        retry=retry_if_exception(lambda error: _passing(error) is not None),
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait,
        before_sleep=announce,
        sleep=sleep,
        reraise=True,
    )
    try:
        return retrying(action)
    except HubError:
        raise
    except Exception as error:  # the library, its HTTP client and its Xet uploader share no base class
        raise HubError(report(_explain(error))) from None  # the original may quote the token


def get(api: HfApi, url: str) -> bytes:
    """Fetch a URL once, for a request that the library has no method for."""
    response = get_session().get(url, headers=build_hf_headers(token=api.token))
    hf_raise_for_status(response)
    return response.content


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error and its chain of causes. The library wraps a failed upload's cause in a RuntimeError."""
    while error:
        yield error
        error = error.__cause__


def _passing(error: BaseException | None) -> PassingFault | None:
    return next((cause for cause in _causes(error) if isinstance(cause, PassingFault)), None)


def _status(response: httpx.Response) -> str:
    return f"{response.url.host} answered {response.status_code} {response.reason_phrase}"


def _reason(response: httpx.Response) -> str:
    """The server's own words, if it gave any."""
    reason = response.headers.get("X-Error-Message")
    with suppress(ValueError, AttributeError):  # the body need not be a JSON object
        reason = response.json().get("error") or reason
    return f" ({reason})" if reason else ""


def _asked_wait(response: httpx.Response) -> int:
    """The seconds that the Hub asks us to wait. It always sends RateLimit, which counts only once spent."""
    limit = parse_ratelimit_headers(response.headers)
    if limit and (response.status_code == 429 or limit.remaining == 0):
        return limit.reset_in_seconds + 1  # it is rounded down
    retry_after = response.headers.get("Retry-After", "")
    return int(retry_after) if retry_after.isdecimal() else 0


def _explain(error: Exception) -> str:
    if fault := _passing(error):
        return f"{fault}, on the last of {ATTEMPTS} tries; check the network, or try again later"
    for cause in _causes(error):
        if isinstance(cause, HfHubHTTPError):
            advice = {
                401: "; set HF_TOKEN to a valid token, or run `hf auth login`",
                403: "; if the token lacks a right, get another at https://huggingface.co/settings/tokens",
            }.get(cause.response.status_code, "")
            return f"{_status(cause.response)} ({cause.server_message or 'no reason given'}){advice}"
    return f"{type(error).__name__}: {error}"
