"""The claims that need review, and a cheap check that their files have not changed since."""

import hashlib
from collections.abc import Iterable, Sequence

from carnet.base.errors import CarnetError
from carnet.base.model import Model
from carnet.core import kinds
from carnet.core.files.digests import members
from carnet.core.files.paths import Places
from carnet.core.items import title_of
from carnet.core.notebook import Notebook
from carnet.core.out_of_date import out_of_date
from carnet.core.standing import Reason, Standing, versions_from
from carnet.store.index import Head


class StaleClaim(Model):
    id: str
    kind: str
    title: str


def marks_of(standing: Standing, id: str) -> list[Reason]:
    return [reason for reason in standing.reasons(id) if reason.is_mark]


def marked_claims(standing: Standing, ids: Sequence[str] = ()) -> list[StaleClaim]:
    """All, or those beneath these. An entry follows one that it rests on, and a card the entry that cites it."""
    marked = {
        head.id: head
        for head in _claims(standing, ids)
        for marks in [marks_of(standing, head.id)]
        if any(_is_own(standing, head, reason) for reason in marks)
    }
    shown_by_entries = {link.target for link in standing.index.links_from(marked, kinds.RESULT)}
    records = sorted(standing.index.records(marked.keys() - shown_by_entries).values(), key=lambda one: one.order)
    return [StaleClaim(id=record.id, kind=record.kind, title=title_of(record)) for record in records]


def unchecked_claims(standing: Standing, ids: Sequence[str]) -> list[str]:
    """All, or those beneath these, that rest on something which cannot be checked here."""
    claims = dict.fromkeys(head.id for head in _claims(standing, ids))
    return [id for id in claims if any(not (one.is_mark or one.accepted) for one in standing.reasons(id))]


def _claims(standing: Standing, ids: Sequence[str]) -> list[Head]:
    named = [id for id in ids if kinds.can_need_review(standing.head(id).kind)]
    heads = [standing.head(node.id) for node in standing.beneath(named)] if named else standing.shared(Standing.claims)
    return [head for head in heads if kinds.can_need_review(head.kind) and not (head.superseded or head.parent)]


def _is_own(standing: Standing, claim: Head, reason: Reason) -> bool:
    if reason.claim == claim.id or claim.kind not in kinds.ENTRY_KINDS:
        return True
    return claim.kind != "hypothesis" and standing.head(reason.claim or "").kind not in kinds.ENTRY_KINDS


def cards_to_replace(standing: Standing, claim: str) -> str:
    """What to do before an entry is corrected, so that new words are not pinned to old results. It may be nothing."""
    cards = [link.target for link in standing.index.links_from([claim], kinds.RESULT)]
    newest = dict.fromkeys(versions_from(standing.index, card)[-1] for card in cards)
    return " ".join(
        f"Its card {card[:8]} is out of date too. {_replacing(standing, claim, card)}"
        for card in filter(standing.needs_review, newest)
    )


def _replacing(standing: Standing, claim: str, card: str) -> str:
    if newer := standing.newer_elsewhere.get(card):
        return newer.advice
    job = standing.head(card).parent
    if job and (found := out_of_date(standing, [job]).get(job)) and found.run_again_as:
        how = f'{standing.head(claim).kind} "…" --supersedes {claim[:8]} --keep-links --result {found.run_again_as[:8]}'
        return f"That work was run again, so correct the claim with `carnet add {how}`."
    how = f"update {job[:8]}" if job else f"card FILE --supersedes {card[:8]}"
    return f"Replace that with `carnet {how}` before you correct the claim."


def first_steps(standing: Standing, claims: Iterable[StaleClaim]) -> list[str]:
    """The cards that the list of claims leaves to the entries which cite them."""
    told = ((claim, cards_to_replace(standing, claim.id)) for claim in claims if claim.kind in kinds.ENTRY_KINDS)
    return [f"{claim.kind.capitalize()} {claim.id[:8]}: {text}" for claim, text in told if text]


def stamps_of(notebook: Notebook, paths: Iterable[str]) -> str:
    """It differs once any of these files may have."""
    places, stamps = Places(notebook), hashlib.sha256()
    for path in sorted(set(paths)):
        try:
            found = places.find(path)
            stamps.update(ascii([path, members(places, path) if found.is_folder else found]).encode())
        except CarnetError:
            stamps.update(ascii(path).encode())
    return stamps.hexdigest()
