"""Which GitHub, which repository there, and with what token. Nothing here uses the network."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from urllib.parse import urlsplit

from ecc_state.errors import EccError

PUBLIC_API = "https://api.github.com"
VARIABLES = ("GITHUB_API_URL", "GH_TOKEN", "GITHUB_TOKEN")

_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_NAME = re.compile(r"([\w-][\w.-]*/(?!\.+$)[\w.-]+?)(?:\.git)?/?", re.ASCII)
_REMOTE = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/@:]+@)?([^/:]+):(?!//)/?)(.*)")


def api_url(env: Mapping[str, str] = os.environ) -> str:
    url = env.get("GITHUB_API_URL", "").strip().rstrip("/") or PUBLIC_API
    if not re.fullmatch(r"https?://[^/@\s?#]+(/[^\s?#]*)?", url):
        raise EccError("GITHUB_API_URL is not a plain http or https URL", "write it as https://HOST/api/v3")
    return url


def token() -> str | None:
    found = os.environ.get("GH_TOKEN", "").strip() or os.environ.get("GITHUB_TOKEN", "").strip()
    if not found and shutil.which("gh"):
        host = urlsplit(api_url()).netloc.removeprefix("api.")
        argv = ["gh", "auth", "token", "--hostname", host]
        asked = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        found = "" if asked.returncode else asked.stdout.strip()
    if found and not re.fullmatch(r"[!-~]+", found):
        raise EccError("the GitHub token holds a space or a character that no token has", "check GH_TOKEN")
    return found or None


def without_tokens(env: Mapping[str, str]) -> dict[str, str]:
    """Nor their copies under other names."""
    tokens = {env.get(name, "").strip() for name in _TOKENS} - {""}
    return {name: value for name, value in env.items() if name not in _TOKENS and value.strip() not in tokens}


def repository(given: str | None) -> str:
    """As `owner/name`, from that, from a URL, or else from the remote `origin`."""
    if given is not None and (plain := _NAME.fullmatch(given.strip())):
        return plain[1]
    url = given.strip() if given is not None else _origin()
    host, name = split_remote(url)
    if not name:
        what = f'"{_without_password(url)}" names' if url else "there is no remote origin, so there is"
        raise EccError(f"{what} no GitHub repository", "pass --repo OWNER/NAME")
    # A name with no dot, or one such as `github.com-work`, is an alias in the user's SSH config.
    if api_url() == PUBLIC_API and "." in host and not re.fullmatch(r"((ssh|www)\.)?github\.com([-_][\w-]+)?", host):
        raise EccError(f"{name} is on {host}, not on github.com", f"set GITHUB_API_URL=https://{host}/api/v3")
    return name


def item_id(repo: str, kind: str, number: int) -> str:
    """Of its work item, as ECC makes it."""
    return f"github-{re.sub('[^a-z0-9]+', '-', repo.lower()).strip('-')}-{kind}-{number}"


def split_remote(url: str) -> tuple[str, str | None]:
    """Its host, and its `owner/name`."""
    remote = _REMOTE.fullmatch(url)
    name = remote and _NAME.fullmatch(remote[3])
    return ((remote[1] or remote[2]).lower(), name[1]) if remote and name else ("", None)


def _origin() -> str:
    from ecc_orch.system.git import Git

    git = Git.discover(".")
    written, rewritten = (
        git.attempt(*ask)[1] for ask in (("config", "remote.origin.url"), ("remote", "get-url", "origin"))
    )
    urls = [os.fsdecode(url).strip() for url in (rewritten, written)]  # `insteadOf` may lead to GitHub, or away
    return next((url for url in urls if split_remote(url)[1]), urls[0])


def _without_password(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url)
