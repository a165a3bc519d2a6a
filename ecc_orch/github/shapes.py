"""The parts of GitHub's replies that ecc reads."""

from msgspec import Struct


class User(Struct, frozen=True):
    login: str
    type: str = "User"


class Label(Struct, frozen=True):
    name: str = ""


class Count(Struct, frozen=True):
    total: int | None = None
    total_blocked_by: int | None = None


class Issue(Struct, frozen=True, kw_only=True):
    """Or a pull request, as the list of issues shows it."""

    id: int
    number: int
    title: str
    state: str
    html_url: str
    body: str | None = None
    user: User | None = None
    author_association: str = "NONE"
    labels: list[Label | str] = []
    created_at: str = ""
    updated_at: str = ""
    closed_at: str | None = None
    repository_url: str = ""
    pull_request: dict[str, object] | None = None
    issue_dependencies_summary: Count | None = None

    @property
    def label_names(self) -> list[str]:
        return [label if isinstance(label, str) else label.name for label in self.labels]

    @property
    def closed(self) -> bool:
        return self.state == "closed"

    @property
    def repo(self) -> str:
        return self.repository_url.rpartition("/repos/")[2]


class Head(Struct, frozen=True):
    ref: str


class Pull(Struct, frozen=True):
    html_url: str
    head: Head
    draft: bool | None = None
    mergeable_state: str | None = None  # never in a list


class Comment(Struct, frozen=True):
    body: str = ""


class Sha(Struct, frozen=True):
    sha: str


class Ref(Struct, frozen=True):
    object: Sha


class Commit(Struct, frozen=True):
    sha: str
    tree: Sha
    message: str = ""


class Repository(Struct, frozen=True):
    default_branch: str
