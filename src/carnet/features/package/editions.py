"""A finding that lives in the project's files, as a manuscript does. Its feature provides `edition_of_KIND`."""

from collections.abc import Callable, Collection, Mapping
from typing import Protocol

from carnet.core.features import provided
from carnet.core.notebook import Notebook
from carnet.store.record import Record

Included = Mapping[tuple[str, str | None], str | None]
"""By its path and digest, where each file is in the package. None for one that stays behind."""


class Edition(Protocol):
    record: Record
    """The finding, with citations and links for all that it rests on now."""

    def gaps(self, included: Included) -> list[str]: ...

    def page(
        self,
        records: Mapping[str, Record],
        whole: Collection[str],
        included: Included,
        title_of: Callable[[Record], str],
        masked: Callable[[str], str],
    ) -> str | None:
        """HTML that lies beside index.html. `whole` are the records of which nothing is held back."""


def edition_of(notebook: Notebook, record: Record) -> Edition | None:
    return next((make(notebook, record) for make in provided(f"edition_of_{record.kind}")), None)
