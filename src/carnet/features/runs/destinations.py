"""Where a study's next prompt could go."""

import re
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from carnet.base.errors import BadInput
from carnet.core.notebook import Study
from carnet.core.operations import operation
from carnet.features.models.endpoints import Readiness, check, list_endpoints, named_endpoint
from carnet.features.models.http import server_root
from carnet.store.selection import Selection

# A notebook may be a stranger's, so it can suggest a port of this machine to look at, but no host and no path.
_LOCAL_PORT = re.compile(r"http://(127\.0\.0\.1|localhost|\[::1\]):\d+(/v1)?")


@operation("POST", "/studies/{study}/destinations")
def destinations(
    study: Study,
    *,
    url: Annotated[str, Field(max_length=2000, description="One more address to check.")] = "",
    recorded: Annotated[str, Field(description="An earlier run's address. Only one on loopback is checked.")] = "",
) -> list[Readiness]:
    """The known endpoints, checked now, and the loopback servers of earlier runs that still answer."""
    states = list_endpoints(study.notebook)

    def is_listed(address: str) -> bool:
        return any(server_root(state.url) == server_root(address) for state in states)

    if url and not is_listed((typed := named_endpoint(url)).url):
        states.insert(0, check(typed))
    last = study.refreshed().select(Selection(study=study.id, kinds=["run"]), 1)
    for address in dict.fromkeys([recorded, *(str(run.data.get("url")) for run in last)]):
        if _LOCAL_PORT.fullmatch(address) and not is_listed(address):
            with suppress(BadInput):
                states += [state for state in [check(named_endpoint(address))] if state.ready]
    return states
