"""What a model charges: the user's own price, nothing on their machine, or the table that genai-prices ships."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import Field, computed_field

from carnet.base.model import Model
from carnet.base.settings import Price, load_settings
from carnet.features.costs.accounting import Total, dollars
from carnet.features.models.conversation import Usage
from carnet.features.models.endpoints import Target
from carnet.features.models.http import is_loopback

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

FREE = Price(input=0, output=0)
_FRAMING_TOKENS = 1_000  # What a provider may add to a request: roles, and its own words on tools and schemas.
_MOST_IMAGE_TOKENS = 50_000  # gpt-4o-mini counts the most for one: 2,833, and 5,667 for each of up to eight tiles.
_IMAGE = re.compile(rb'"(?:url|image_url|data)": ?"(?:data:image/[\w.+-]+;base64,)?[A-Za-z0-9+/=]{100,}"')
_LISTED_AS = {"gemini": "google"}


def estimated_tokens(text: str) -> int:
    """On the high side for English, and about right for code, numbers and other scripts."""
    return len(text.encode(errors="replace")) // 3 + 1


@dataclass(frozen=True)
class Tariff:
    name: str
    provider: str | None = None
    url: str | None = None
    price: Price | None = None
    """The user's own, or nothing for a model on their machine. Without it, the price is looked up."""

    @classmethod
    def of(cls, name: str, provider: str | None, url: str | None, *, runs_here: bool) -> "Tariff":
        prices = load_settings().prices
        price = prices.get(f"{provider}:{name}") or prices.get(name) or (FREE if runs_here else None)
        return cls(name, provider, url, price)

    @classmethod
    def for_target(cls, target: Target) -> "Tariff":
        """A loopback port may be a proxy to a paid service, and Ollama relays its `cloud` models."""
        endpoint = target.endpoint
        is_known_server = bool(target.server) and is_loopback(endpoint.url) and not target.model.endswith("cloud")
        runs_here = bool(endpoint.service) or is_known_server
        return cls.of(target.name, endpoint.provider, endpoint.url, runs_here=runs_here)

    @property
    def label(self) -> str:
        return f"{self.provider}:{self.name}" if self.provider else self.name

    @property
    def is_on_loopback(self) -> bool:
        return not self.provider and (not self.url or is_loopback(self.url))

    @property
    def context(self) -> int | None:
        return listed.model.context_window if (listed := self._listing(input_tokens=0, output_tokens=0)) else None

    def usd(self, input_tokens: int, output_tokens: int, **of_which: int) -> float | None:
        if self.price:
            return (input_tokens * self.price.input + output_tokens * self.price.output) / 1e6
        listed = self._listing(input_tokens=input_tokens, output_tokens=output_tokens, **of_which)
        return float(listed.total_price) if listed else None

    def most_usd(self, sent: bytes, max_tokens: int | None) -> float | None:
        """The most that a call can cost, since no token is shorter than a byte. None is unknown."""
        if self.price == FREE:
            return 0
        text, images = _IMAGE.subn(b"", sent)
        return self.most_for(len(text) + images * _MOST_IMAGE_TOKENS, max_tokens)

    def most_for(self, input_tokens: int, max_tokens: int | None) -> float | None:
        most, longest = input_tokens + _FRAMING_TOKENS, max_tokens or self.context
        if longest is None or (plain := self.usd(most, longest)) is None:
            return 0 if self.price == FREE else None
        return max(plain, self.usd(most, longest, cache_write_tokens=most) or 0)

    def cost_of(self, usage: Usage | None, most_usd: float | None, *, may_be_billed: bool = True) -> Total:
        """One call's. Without the server's counts it is unknown, and holds its most."""
        usd: float | None = 0 if self.price == FREE or not may_be_billed else None
        read, written, from_cache, to_cache, reasoning = usage or Usage(0, 0)
        if usage and usd is None:
            cached = {"cache_read_tokens": from_cache, "cache_write_tokens": to_cache}
            usd = self.usd(read, written, output_reasoning_tokens=min(written, reasoning), **cached)
        total = Total(calls=1, input_tokens=read, output_tokens=max(0, written))
        known = {"left_out": 1, "held_usd": most_usd or 0} if usd is None else {"usd": round(usd, 10)}
        return total.model_copy(update=known)

    def _listing(self, **tokens: int) -> "PriceCalculation | None":
        """The table takes a tenth of a second to import, and is never updated over the network."""
        if self.is_on_loopback:
            return None
        import genai_prices

        with suppress(LookupError, ValueError):
            usage = genai_prices.Usage(**tokens)
            if self.provider:
                provider = _LISTED_AS.get(self.provider, self.provider)
                return genai_prices.calc_price(usage, self.name, provider_id=provider)
            return genai_prices.calc_price(usage, self.name, provider_api_url=self.url)
        return None


class Estimate(Model):
    """What some calls will cost, by the length of their prompts. Each reply may be anywhere up to its limit."""

    low_usd: float | None = Field(description="For the prompts alone. Null if a price is unknown.")
    high_usd: float | None = Field(description="If every reply reaches its output limit.")
    unpriced: list[str] = Field(default_factory=list, description="The models whose price is unknown.")

    @classmethod
    def of(cls, calls: Iterable[tuple[Tariff, int, int, int, int]]) -> "Estimate":
        """Each is a tariff, a number of calls, and for one of them the fewest and most tokens in, and the most out."""
        low = high = 0.0
        unpriced: dict[str, None] = {}
        for tariff, count, fewest, most, max_tokens in calls:
            least, greatest = tariff.usd(fewest, 0), tariff.usd(most, max_tokens)
            if least is None or greatest is None:
                unpriced[tariff.label] = None
            else:
                low, high = low + count * least, high + count * greatest
        if unpriced:
            return cls(low_usd=None, high_usd=None, unpriced=list(unpriced))
        return cls(low_usd=round(low, 10), high_usd=round(high, 10))

    @computed_field(description="The same, as a sentence.")  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        if self.unpriced:
            return f"The cost is unknown, as there is no price for {', '.join(self.unpriced)}."
        if not self.high_usd:
            return "It costs nothing."
        return (
            f"Estimated cost: from {dollars(self.low_usd)} for the prompts alone to {dollars(self.high_usd)} "
            "if every reply reaches its limit."
        )
