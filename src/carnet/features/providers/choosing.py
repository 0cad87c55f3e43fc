"""The model that the user has chosen, its context, and what it costs."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from carnet.base.errors import BadInput, TooLarge
from carnet.base.settings import Price, load_settings
from carnet.features.models.endpoints import Endpoint, Target, ready_target
from carnet.features.models.http import base_url, is_loopback
from carnet.features.models.identify import context_once_loaded, identify

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

Provider = Literal["endpoint", "anthropic", "openai"]
_ADDRESSES: dict[Provider, str] = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
_ASSUMED_CONTEXT = 32_768
_OLLAMA_CONTEXT = 4_096  # Its smallest default. It cuts a longer prompt in silence, so guessing high would lose text.
_FRAMING_TOKENS = 1_000  # What a provider may add to a request: roles, and its own words on tools and schemas.


def estimated_tokens(text: str) -> int:
    """On the high side for English, and about right for code, numbers and other scripts."""
    return len(text.encode(errors="replace")) // 3 + 1


@dataclass(frozen=True)
class ChosenModel:
    name: str
    provider: Provider
    endpoint: Endpoint
    context: int
    """Tokens that prompt and output share."""
    price: Price | None = field(default=None, repr=False)
    """The user's own, or nothing for a model on their machine. Without it, the price is looked up."""
    has_tools: bool = True
    """False where its server is known to drop them in silence."""

    @property
    def label(self) -> str:
        return self.name if self.provider == "endpoint" else f"{self.provider}:{self.name}"

    @property
    def is_local(self) -> bool:
        return self.provider == "endpoint" and is_loopback(self.endpoint.url)

    def usd(self, input_tokens: int, output_tokens: int, **cached: int) -> float | None:
        if self.price:
            return (input_tokens * self.price.input + output_tokens * self.price.output) / 1e6
        listed = _listing(self.name, self.provider, self.endpoint, input_tokens, output_tokens, **cached)
        return float(listed.total_price) if listed else None

    def most_usd(self, sent: str, max_tokens: int) -> float | None:
        """The most that a call can cost, since no token is shorter than a byte. None is unknown."""
        most = len(sent.encode(errors="replace")) + _FRAMING_TOKENS
        plain, cached = self.usd(most, max_tokens), self.usd(most, max_tokens, cache_write_tokens=most)
        return None if plain is None else max(plain, cached or 0)

    def check_fits(self, sent: str, max_tokens: int) -> None:
        if (needed := estimated_tokens(sent) + max_tokens) > self.context:
            raise TooLarge(
                f"This takes about {needed:,} tokens, and {self.label} has a context of {self.context:,}.",
                "Choose a model with a larger context in Settings.",
            )


def choose_model(
    url: str | None = None,
    model: str | None = None,
    *,
    recorded_url: str | None = None,
    recorded_name: str | None = None,
) -> ChosenModel:
    """The model named here, or else in Settings, or else the one that is ready on this machine."""
    settings = load_settings()
    if not url and not model:
        url, model = settings.agent_endpoint or None, settings.agent_model or None
    prefix, _, name = (model or "").partition(":")
    provider: Provider = next((known for known in _ADDRESSES if known == prefix and name), "endpoint")
    if recorded_url:
        provider = "endpoint"  # A record is no permission to use a provider's key.
    if provider == "endpoint":
        named = None if recorded_url else url or settings.agent_endpoint or None
        target = ready_target(named, model, recorded_url=recorded_url, recorded_name=recorded_name)
        name, endpoint, (context, has_tools) = target.model, target.endpoint, _abilities(target)
        free = Price(input=0, output=0) if _runs_here(target) else None
    else:
        endpoint, context, has_tools, free = _hosted(provider), None, True, None
    if not (context := settings.agent_context or context):
        listed = _listing(name, provider, endpoint, 0, 0)
        context = (listed and listed.model.context_window) or _ASSUMED_CONTEXT
    price = settings.prices.get(f"{provider}:{name}") or settings.prices.get(name) or free
    return ChosenModel(name, provider, endpoint, context, price, has_tools)


def _abilities(target: Target) -> tuple[int | None, bool]:
    """Its context, and whether it can be given tools: llama.cpp leaves them to the chat template."""
    if target.server == "Ollama":
        return context_once_loaded(target) or _OLLAMA_CONTEXT, True
    identity, template = identify(target)
    return identity.context, not template or "tool" in template.lower()


def _runs_here(target: Target) -> bool:
    """A loopback port may be a proxy to a paid service, and Ollama relays its `cloud` models."""
    is_known_server = bool(target.server) and is_loopback(target.endpoint.url) and not target.model.endswith("cloud")
    return bool(target.endpoint.service) or is_known_server


def _hosted(provider: Provider) -> Endpoint:
    variable = f"{provider.upper()}_API_KEY"
    if not (key := os.environ.get(variable, "").strip()) or not (key.isascii() and key.isprintable()):
        raise BadInput(f"{variable} holds no key, so nothing was sent.", "Export it where Carnet is started.")
    url = base_url(os.environ.get(f"{provider.upper()}_BASE_URL") or _ADDRESSES[provider])
    return Endpoint(provider, url, key, variable)


def _listing(
    name: str, provider: Provider, endpoint: Endpoint, input_tokens: int, output_tokens: int, **cached: int
) -> "PriceCalculation | None":
    """From the table that genai-prices ships, which is never updated over the network."""
    if provider == "endpoint" and is_loopback(endpoint.url):
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens, **cached)
    with suppress(LookupError, ValueError):
        if provider == "endpoint":
            return calc_price(usage, name, provider_api_url=endpoint.url)
        return calc_price(usage, name, provider_id=provider)
    return None
