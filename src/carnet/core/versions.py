"""The line of records that took each other's place."""

from carnet.store.index import Index
from carnet.store.record import SUPERSEDES


def versions_from(index: Index, id: str) -> list[str]:
    """A record, and each that took its place in turn. The last is the current one."""
    newest = {old: new for new, old in index.links_back(id, SUPERSEDES)}
    line = {id: None}
    while (id := newest.get(id, id)) not in line:
        line[id] = None
    return list(line)


def versions_before(index: Index, id: str) -> list[str]:
    """A record, and each whose place it took, newest first."""
    replaced: dict[str, list[str]] = {}
    for new, old in index.links_onward(id, SUPERSEDES):
        replaced.setdefault(new, []).append(old)
    line = {id: None}
    while earlier := [old for old in replaced.get(id, ()) if old not in line]:
        line[id := earlier[0]] = None
    return list(line)
