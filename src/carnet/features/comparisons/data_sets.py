"""Cases from a data set on the Hugging Face hub, named `hf:OWNER/NAME/CONFIG/SPLIT`.

The hub converts each public data set to Parquet on a branch of its own, so no data set's code is ever run.
"""

import re
from collections import defaultdict

from carnet.base import extras, limits
from carnet.base.errors import BadInput, NotFound, TooLarge
from carnet.base.progress import Watcher, unwatched
from carnet.base.tables import Table, check_cells, read_table
from carnet.base.wording import first_few
from carnet.features.models import hub

_PARQUET_BRANCH = "refs/convert/parquet"
_NAME = re.compile(r"hf:(?P<repo>\w[\w.-]*/\w[\w.-]*)(?P<part>(?:/[^/@]+){0,2})(?:@(?P<revision>[0-9a-f]{40}))?")
_SHARD = re.compile(r"(?P<config>[^/]+)/(?P<partial>partial-)?(?P<split>[^/]+?)(?:-part\d+)?/[^/]+\.parquet")


def is_data_set(cases: object) -> bool:
    return isinstance(cases, str) and cases.startswith("hf:")


def read_data_set(typed: str, watch: Watcher = unwatched) -> Table:
    """Its name has the commit, so it gives the same rows again."""
    if not (name := _NAME.fullmatch(typed.strip())):
        raise BadInput(f"{typed} is not the name of a data set.", "Write it as hf:OWNER/NAME/CONFIG/SPLIT.")
    extras.require("parquet", "A data set")
    commit = hub.find_commit(name["repo"], name["revision"] or _PARQUET_BRANCH, watch, "dataset")
    splits: defaultdict[str, list[hub.HubFile]] = defaultdict(list)
    for file in sorted(commit.files):
        if shard := _SHARD.fullmatch(file.path):
            splits[f"/{shard['config']}/{shard['split']}"].append(file)
    fitting = [split for split in splits if f"{name['part']}/" in f"{split}/"]
    if len(fitting) != 1:
        names = first_few([f"hf:{commit.repo}{split}" for split in fitting or splits], 20) or "none"
        fault = "several splits" if fitting else "no such split"
        raise (BadInput if fitting else NotFound)(f"{typed} has {fault}.", f"Name one of: {names}.")
    files = splits[fitting[0]]
    if sum(file.size for file in files) > limits.TABLE_BYTES or any("/partial-" in file.path for file in files):
        raise TooLarge(f"{typed} is too large to read as cases.", "Save the rows that you need as a file.")
    with hub.downloading(commit, watch):
        hub.fetch(commit, files, watch)
    cases = Table(f"hf:{commit.repo}{fitting[0]}@{commit.revision}")
    for file in files:
        shard_read = read_table(commit.folder / file.path)
        cases.columns, cases.notes = shard_read.columns, shard_read.notes
        cases.rows += shard_read.rows
        check_cells(typed, len(cases.rows), len(cases.columns))
    if not cases.rows:
        raise BadInput(f"{typed} has no rows.")
    return cases
