"""Where the project is published, as far as the environment says. GitHub Actions sets these."""

import os
from dataclasses import dataclass

COLAB = "https://colab.research.google.com"
COLAB_BRANCH = "colab"  # .github/workflows/book.yml pushes the Colab notebooks there


@dataclass(frozen=True)
class Repository:
    server: str
    name: str
    branch: str

    @property
    def url(self) -> str:
        return f"{self.server}/{self.name}"

    @property
    def pip_url(self) -> str:
        return f"git+{self.url}@{self.branch}"

    def colab_url(self, notebook_name: str) -> str:
        return f"{COLAB}/github/{self.name}/blob/{COLAB_BRANCH}/{notebook_name}"


def find_repository() -> Repository | None:
    """The repository that GITHUB_REPOSITORY names as ``owner/name``, if it is set."""
    name = os.environ.get("GITHUB_REPOSITORY")
    if not name:
        return None
    return Repository(
        server=os.environ.get("GITHUB_SERVER_URL", "https://github.com"),
        name=name,
        branch=os.environ.get("GITHUB_REF_NAME", "main"),
    )
