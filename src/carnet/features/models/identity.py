"""Which model answered a run. What could not be known stays unknown."""

import re
from typing import Any

from pydantic import Field

from carnet.base.model import Model

_PLACE = ("endpoint", "pool", "workers", "device", "slots", "batched")
_WORDING = {
    "weights_sha256": "SHA-256 {}",
    "chat_template_sha256": "SHA-256 {}",
    "context": "{:,} tokens",
    "batched": "up to {} requests at once, which can change an answer at temperature 0",
}


class Identity(Model):
    weights_sha256: str | None = Field(None, title="weights")
    weights_file: str | None = Field(None, title="file", description="Its name, where its digest is unknown.")
    repo: str | None = Field(None, title="repository")
    revision: str | None = Field(None, title="revision", description="The hub's commit.")
    quantisation: str | None = Field(None, title="quantisation")
    server_build: str | None = Field(None, title="server")
    context: int | None = Field(None, title="context size")
    chat_template_sha256: str | None = Field(None, title="chat template", description="The text is kept with the run.")
    endpoint: str | None = Field(None, title="endpoint", description="Its name, if you started or named it.")
    # A notebook may be shared, so the workers' hosts are left out.
    pool: str | None = Field(None, title="pool", description="Null if it was not one of Carnet's pools.")
    workers: int | None = Field(None, title="workers", description="How many that pool had.")
    device: str | None = Field(None, title="device")
    slots: int | None = Field(None, title="slots", description="How many requests the server takes in one batch.")
    batched: int | None = Field(None, title="batched", description="How many Carnet sent it at once, if several.")

    def known(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    def described(self) -> dict[str, str | None]:
        """Each part in words, by its field's name. None is unknown, and a part that need not apply is left out."""
        return {
            name: None if value is None else _WORDING.get(name, "{}").format(value)
            for name, value in self
            if value is not None or name not in ("weights_file", "repo", *_PLACE)
        }

    def place(self) -> str:
        workers = f" ({self.workers} worker{'s' * (self.workers != 1)})" if self.workers else ""
        return f"the pool {self.pool}{workers}" if self.pool else "a single server"

    def served_at(self, url: str) -> str:
        name = self.pool or self.endpoint
        return f"{name} ({_address(url)})" if name else _address(url)

    def is_same_endpoint(self, url: str, other: "Identity", other_url: str) -> bool:
        """A server that Carnet starts again has another port, and the same name and weights."""
        mine, theirs = ((each.pool or each.endpoint, each.weights_sha256) for each in (self, other))
        return _address(url) == _address(other_url) or (all(mine) and mine == theirs)

    def differences(self, other: "Identity") -> list[str]:
        """Of the model, wherever it ran. Only what is known of both can be said to differ."""
        mine, theirs = self.known(), other.known()
        return [
            f"{Identity.model_fields[name].title} {_brief(value)} → {_brief(theirs[name])}"
            for name, value in mine.items()
            if name not in _PLACE and theirs.get(name, value) != value
        ]


def _address(url: str) -> str:
    return re.sub(r"^localhost(?=:)", "127.0.0.1", re.sub(r"^https?://|/v1/?$", "", url))


def _brief(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else re.sub("^([0-9a-f]{12})[0-9a-f]{28,}$", r"\1", str(value))
