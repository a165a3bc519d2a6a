"""The one GitHub client. It reads every page, asks again only for what has changed, and waits out rate limits."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Self, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import githubkit
import msgspec
from githubkit.exception import RateLimitExceeded, RequestError, RequestFailed
from msgspec import Struct

from ecc_orch.github import access
from ecc_orch.github.limit import note_limit
from ecc_orch.github.shapes import Ref, Repository, User
from ecc_state.clock import iso
from ecc_state.errors import CouldNotLook, EccError
from ecc_state.files import write_atomically
from ecc_state.home import private_dir
from ecc_state.text import shorten

PER_PAGE = 100
PAUSES = (0.3, 1.5)  # before each further try, after GitHub or the network has failed
_VERSION = {"X-GitHub-Api-Version": "2022-11-28"}
_MOST_WAITS = 5
_LONGEST_WAIT = 3700
_UNPACED_WRITES = 20  # after these, one a second, as GitHub asks of those who write a lot
_CACHE_DAYS = 30

T = TypeVar("T")


class Refused(EccError):
    def __init__(self, status: int, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.status = status


class Unsure(CouldNotLook):
    """A write may or may not have been carried out, or what it rested on has changed. So look again."""


class _Page(Struct):
    """Kept without its request, so the token is never written down."""

    etag: str | None
    following: str | None
    body: bytes


class GitHub:
    """`tell` is told of each wait for a rate limit. Without it, a limit raises CouldNotLook instead."""

    def __init__(self, repo: str, tell: Callable[[str], None] | None, *, read_only: bool = False) -> None:
        self.repo, self.api, self.read_only = repo, access.api_url(), read_only
        self._tell, self._token, self._writes = tell, access.token(), 0
        # Its own cache would keep the token, and its own retries would repeat a write.
        self._kit = githubkit.GitHub(self._token, base_url=self.api, http_cache=False, auto_retry=False, timeout=60)

    def __enter__(self) -> Self:
        self._kit.__enter__()  # type: ignore[no-untyped-call]
        _drop_old_pages()
        return self

    def __exit__(self, *_: object) -> None:
        self._kit.__exit__()

    @cached_property
    def viewer(self) -> str | None:
        """None for a token that belongs to no user, such as that of GitHub Actions."""
        with suppress(Refused):
            return self.get("/user", User).login
        return None

    @cached_property
    def default_branch(self) -> str:
        return self.get("", Repository).default_branch

    def branch_head(self, branch: str) -> str | None:
        ref = self.find(f"git/ref/heads/{quote(branch)}", Ref)
        return ref.object.sha if ref else None

    def get(self, path: str, shape: type[T]) -> T:
        """A path with no leading slash is below the repository."""
        url = self._url(path)
        return self._decoded(self._page(url).body, shape, url)

    def find(self, path: str, shape: type[T]) -> T | None:
        try:
            return self.get(path, shape)
        except Refused as refusal:
            if refusal.status not in (404, 410):
                raise
            return None

    def pages(self, path: str, shape: type[T], **query: str) -> Iterator[list[T]]:
        url: str | None = f"{self._url(path)}?{urlencode(query | {'per_page': PER_PAGE})}"
        seen = set()
        while url:
            if url in seen or urlsplit(url)[:2] != urlsplit(self.api)[:2]:
                raise EccError(f"GitHub's link to the next page leads in a circle, or away from {self.api}")
            seen.add(url)
            page = self._page(url)
            yield self._decoded(page.body, list[shape], url)  # type: ignore[valid-type]
            url = page.following

    def every(self, path: str, shape: type[T], **query: str) -> list[T]:
        return [item for page in self.pages(path, shape, **query) for item in page]

    def write(
        self,
        method: str,
        path: str,
        body: object = None,
        shape: type[T] = object,  # type: ignore[assignment]
        *,
        before: Callable[[], None] | None = None,
    ) -> T:
        """It is not repeated if it may have been carried out: Unsure is raised, and the caller looks again.

        `before` is called after any wait, just before each try.
        """
        assert not self.read_only, f"{method} {path} in a dry run"
        if not self._token:
            raise EccError("cannot write to GitHub without a token", _LOG_IN)
        self._writes += 1
        time.sleep(self._writes > _UNPACED_WRITES)
        url = self._url(path)
        return self._decoded(self._send(method, url, body, {}, before).content or b"null", shape, url)

    def _url(self, path: str) -> str:
        return self.api + (path if path.startswith("/") else f"/repos/{self.repo}/{path}".rstrip("/"))

    def _page(self, url: str) -> _Page:
        file = private_dir("github") / hashlib.sha256(url.encode()).hexdigest()[:32]
        known = None
        with suppress(OSError, msgspec.DecodeError):
            known = msgspec.msgpack.decode(file.read_bytes(), type=_Page)
        # A full last page stays the same when another is added after it, and "not modified" would not say so.
        usable = known and known.etag and (known.following or _length(known.body) != PER_PAGE)
        reply = self._read(url, {"If-None-Match": known.etag} if known and known.etag and usable else {})
        if known and reply.status_code == 304:
            return known
        page = _Page(reply.headers.get("etag"), reply.links.get("next", {}).get("url"), reply.content)
        if page.etag and page != known:
            with suppress(OSError):
                write_atomically(file, msgspec.msgpack.encode(page))
        return page

    def _read(self, url: str, headers: dict[str, str]) -> Any:
        for pause in PAUSES:
            with suppress(Unsure):
                return self._send("GET", url, None, headers)
            time.sleep(pause)
        try:
            return self._send("GET", url, None, headers)
        except Unsure as failure:
            raise CouldNotLook(failure.message, failure.hint) from failure

    def _send(
        self, method: str, url: str, body: object, headers: dict[str, str], before: Callable[[], None] | None = None
    ) -> Any:
        what, waits = f"{method} {urlsplit(url).path}", 0
        while True:
            if before:
                before()
            try:
                reply = self._kit.request(method, url, json=body, headers=_VERSION | headers).raw_response
            except RequestFailed as failure:
                self._wait(self._seconds_to_wait(failure, what, waits), waits)
                waits += 1
            except RequestError as failure:
                cause = self._without_token(str(failure.exc) or type(failure.exc).__name__)
                raise Unsure(f"no answer from {self.api} to {what}: {cause}", _AGAIN) from None
            else:
                note_limit(None)
                return reply

    def _seconds_to_wait(self, failure: RequestFailed, what: str, waits: int) -> float:
        """Raises unless it is a rate limit."""
        status, said = failure.response.status_code, self._without_token(_explanation(failure.response.content))
        if isinstance(failure, RateLimitExceeded):
            return max(1, failure.retry_after.total_seconds())
        if status == 429 or (status == 403 and "rate limit" in said.lower()):
            return float(60 * 2**waits)
        message = f"GitHub answered {what} with {status}: {said}"
        if status >= 500:
            raise Unsure(message, _AGAIN) from None
        hints = {401: _LOG_IN, 403: "check the token's permissions", 404: f"check that the token can see {self.repo}"}
        raise Refused(status, message, _LOG_IN if status == 404 and not self._token else hints.get(status)) from None

    def _wait(self, seconds: float, waits: int) -> None:
        note_limit(until := time.time() + min(seconds, _LONGEST_WAIT))
        limited = f"GitHub's rate limit lasts until {iso(until)[:19]}Z"
        if not self._tell or waits >= _MOST_WAITS or seconds > _LONGEST_WAIT:
            raise CouldNotLook(limited, "try again then")
        self._tell(f"{limited}; waiting.")
        time.sleep(seconds)

    def _without_token(self, text: str) -> str:
        return shorten(text.replace(self._token, "REDACTED") if self._token else text, 300)

    def _decoded(self, content: bytes, shape: type[T], url: str) -> T:
        try:
            return msgspec.json.decode(content, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise EccError(f"the reply to {url} is not GitHub's: {error}", "check GITHUB_API_URL") from error


_LOG_IN = "set GH_TOKEN to a valid token, or run `gh auth login`"
_AGAIN = "running the command again is safe"


def until_sure(operation: Callable[[], T]) -> T:
    """For operations that look before they write, and so take up from wherever the last try got to."""
    for pause in PAUSES:
        with suppress(Unsure):
            return operation()
        time.sleep(pause)
    return operation()


def _length(body: bytes) -> int | None:
    with suppress(msgspec.DecodeError):
        return len(msgspec.json.decode(body, type=list[msgspec.Raw]))
    return None


def _explanation(content: bytes) -> str:
    with suppress(msgspec.DecodeError, KeyError, TypeError, AttributeError):
        reply = msgspec.json.decode(content)
        details = map(_detail, reply.get("errors", ()))
        return "; ".join(map(str, filter(None, (reply["message"], *details))))
    return "no explanation"


def _detail(error: Any) -> str:
    if isinstance(error, str):
        return error
    return ": ".join(map(str, filter(None, (error.get("field"), error.get("message") or error.get("code")))))


def _drop_old_pages() -> None:
    mark, now = private_dir("github") / "swept", time.time()
    if not mark.exists() or now - mark.stat().st_mtime > 86_400:
        mark.touch(mode=0o600)
        for file in mark.parent.iterdir():
            with suppress(OSError):
                if now - file.stat().st_mtime > _CACHE_DAYS * 86_400:
                    file.unlink()
