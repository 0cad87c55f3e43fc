"""What the record of any draft holds."""

from typing import Any

from pydantic import Field

from carnet.core.description import Passage, Section, Shown, aside
from carnet.core.jobs import JobItem
from carnet.features.costs.accounting import dollars


class Drafted(JobItem):
    """What one reviewed call to a model gave."""

    model: str | None = None
    usd: float | None = Field(None, description="What the call cost. Null is unknown.")
    reply: str = Field("", description="A reply that could not be used, as it came.")
    approval: dict[str, Any] | None = None

    @property
    def cost(self) -> str:
        return dollars(self.usd)

    def shown(self) -> dict[str, Shown]:
        reply = Section("The reply, as it came", Passage(self.reply, "code"), "closed")
        cost = aside(self.model, self.model and self.ended_at and f"cost: {self.cost}")
        return {"approval": "", "usd": "", "model": cost, "reply": reply}
