"""A request that was refused before any work: whether to send it again, when, and how many at once."""

import random
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from pydantic import Field

from carnet.base.model import Model
from carnet.core.jobs import POLL_SECONDS

BUSY = (429, 503, 529)
INVALID = (400, 422)
MOST_ROUNDS = 7
LONGEST_WAIT_SECONDS = 600
_FIRST_WAIT_SECONDS = 0.5
# Gemini says "exceeded your current quota" of a limit by the minute too, so those words prove nothing.
_SPENT = re.compile(
    rb"insufficient_quota|billing_(hard_limit|error)|usage limits|spend.limit|PerDay"
    rb"|credit balance|(out of|[Ii]nsufficient) (credit|[Bb]alance)"
)


class Resend(Model):
    """A refusal, after which the request was sent again."""

    http_status: int
    message: str
    waited_seconds: float = 0
    without: list[str] = Field(default_factory=list, description="What the next request left out or spelt otherwise.")

    @property
    def text(self) -> str:
        change = f"without {', '.join(self.without)}" if self.without else f"after {self.waited_seconds:.3g} s"
        return f"Refused with HTTP {self.http_status}, and sent again {change}: {self.message}"


def is_spent(status: int | None, body: bytes) -> bool:
    return status == 402 or (status in (400, 403, 429) and bool(_SPENT.search(body)))


def wait_asked(headers: Mapping[str, str], body: bytes) -> float | None:
    """In seconds. Gemini asks in the body."""
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        from email.utils import parsedate_to_datetime

        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return float(found[1]) if (found := re.search(rb'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', body)) else None


class Throttle:
    """Shared by the calls to one model. A refusal halves how many are under way, and each acceptance adds a little."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._under_way = 0
        self._most = float("inf")
        self._not_before = 0.0
        self._round = 0
        self._rounds_refused = 0

    def enter(self, is_cancelled: Callable[[], bool]) -> int | None:
        """Wait for a turn, and give its round. None if cancelled first."""
        with self._changed:
            while (early := self._not_before - time.monotonic()) > 0 or self._under_way + 1 > self._most:
                if is_cancelled():
                    return None
                self._changed.wait(min(early, POLL_SECONDS) if early > 0 else POLL_SECONDS)
            self._under_way += 1
            return self._round

    def leave(self, *, was_accepted: bool) -> None:
        with self._changed:
            self._under_way -= 1
            if was_accepted:
                self._most, self._rounds_refused = self._most + 1 / self._most, 0
            self._changed.notify()

    def back_off(self, round: int, asked: float | None) -> float | None:
        """Hold every call back, and say for how long. None if it is time to give up.

        Calls that were sent in one round and refused together count as one refusal.
        """
        with self._changed:
            if round == self._round:
                self._round, self._rounds_refused = round + 1, self._rounds_refused + 1
                self._most = max(1, min(self._most, self._under_way) / 2)
            if self._rounds_refused >= MOST_ROUNDS:
                return None
            if asked is None:
                asked = _FIRST_WAIT_SECONDS * 2 ** max(0, self._rounds_refused - 1) * random.uniform(1, 1.25)
            self._not_before = max(self._not_before, time.monotonic() + asked)
            return asked
