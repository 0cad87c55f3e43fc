"""The final answer where a short text is expected."""

import re
from collections.abc import Iterator

from carnet.features.comparisons.answers.reply import Reply, ends, keywords
from carnet.features.comparisons.answers.stance import MARKER, Mention, Stance, echoes, firmest, standing, weigh

Meanings = dict[str, tuple[str, bool]]
"""For each key, the answer that it stands for and whether that is right."""

_ARTICLE = re.compile(r"\A(?:the|an?) (?=\S)")
_A_FEW_MARKED_WORDS = re.compile(rf"(?:{MARKER}|⟦)[\s:]*((?:[^\s.,;⟧]{{1,30}}+ ?){{1,3}})(?=[\n.,;⟧]|\Z)")
_NO_ANSWER = re.compile(
    r"\b(?:correct|right|wrong|incorrect|that|it|this|same|follows|below|simple|clear|yes|no|not|i|you|so)\b|<"
).search
_A_NAME = re.compile(r"\b(?:is|was|It's) (?:actually |indeed |the )?((?: ?[A-Z][\w-]*+){1,4})(?:[.,!\n]|\Z)")
_A_FORMULA = re.compile(r"[\\^=π√]|\+ ?\w|\d ?[a-z(]\b|\d, ?-?\d").search
_BOX = re.compile(r"⟦([^⟦⟧]+)⟧")
_SPACING = re.compile(r"[\s{}$]")
_HYPHEN = re.compile(r"\n|(?<=[a-z])-(?=[a-z])")
_A_LIST_GOES_ON = re.compile(r" or \w|(?:, \w+){1,5},? (?:and|or) \w").match
_ENDS_A_LIST = re.compile(r"(?:\w or|\b(?:are|includes?) [^.]+ and) (?:the )?\Z").search


def key(text: str) -> str:
    """What is looked for: no case, no hyphen, no article before it and no full stop after."""
    return _ARTICLE.sub("", " ".join(_HYPHEN.sub(" ", text.lower()).split())).rstrip(".!") or text.lower()


def final_text(reply: Reply, meanings: Meanings, topic: set[str]) -> list[Mention]:
    mentions = find(reply, meanings)
    others = [other for other in _other_answers(reply, topic) if not any(map(other.overlaps, mentions))]
    weigh(reply, mentions, topic)
    for mention in mentions:
        before, after = reply.around(mention.start, mention.end)
        if mention.right and (_ENDS_A_LIST(before) or _A_LIST_GOES_ON(after)):
            mention.right = None
    return firmest(reply, sorted(standing(mentions) + others, key=lambda one: one.start))


def final_formula(reply: Reply, accepted: list[str]) -> list[Mention]:
    """The last box, where a formula is expected. One that is written otherwise may be equal, and so is unclear."""
    if not all(map(_A_FORMULA, accepted)):
        return []
    forms = {_SPACING.sub("", one) for one in accepted}
    boxes = ends(_BOX.finditer(reply.text))
    return [Mention(*box.span(), box[1].strip(), _SPACING.sub("", box[1]) in forms or None) for box in boxes[-1:]]


def find(reply: Reply, meanings: Meanings) -> list[Mention]:
    text = _HYPHEN.sub(" ", reply.lower)
    return apart([Mention(*span, *meaning) for one, meaning in meanings.items() for span in ends(_spans(text, one))])


def apart(mentions: list[Mention]) -> list[Mention]:
    """In order. Of those that overlap, the longest."""
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda one: (one.start, -one.end)):
        if not kept or mention.start >= kept[-1].end:
            kept.append(mention)
    return kept


def _spans(text: str, phrase: str) -> Iterator[tuple[int, int]]:
    """As whole words, or their plurals. Scripts without case need no space between words."""
    start = text.find(phrase) if phrase else -1
    while start >= 0:
        end = start + len(phrase)
        end += len(phrase) > 2 and phrase[-1].islower() and text[end : end + 1] == "s"
        before, after = text[max(0, start - 2) : start], text[end : end + 2]
        if not (_runs_on(phrase[0], before[::-1]) or _runs_on(phrase[-1], after)):
            yield start, end
        start = text.find(phrase, end)


def _runs_on(edge: str, beyond: str) -> bool:
    if edge.isdigit():
        return beyond[:1].isdigit() or (beyond[1:].isdigit() and beyond[0] in ".,-/:")
    return edge.islower() and (beyond[:1].islower() or beyond[:1].isdigit())


def _other_answers(reply: Reply, topic: set[str]) -> Iterator[Mention]:
    """Those that the case does not know: a few marked words, or a name that completes the question."""
    spans = [found.span(1) for found in ends(_A_FEW_MARKED_WORDS.finditer(reply.lower)) if not _NO_ANSWER(found[1])]
    for name in ends(_A_NAME.finditer(reply.text)):
        opening = reply.clause(*name.span(1))[0]
        if (echoes(opening, topic) or reply.before(name.start(1)) in ("it is ", "it's ")) and not keywords(
            name[1]
        ) <= topic:
            spans.append(name.span(1))
    for start, end in spans:
        other = Mention(start, end, reply.text[start:end].strip(), False)
        weigh(reply, [other], topic)
        if other.stance == Stance.MARKED and other.answer.islower():  # Perhaps "the answer is complicated".
            other.stance = Stance.STATED
        if other.stance >= Stance.STATED:
            yield other
