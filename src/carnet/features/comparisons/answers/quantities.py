"""The final answer where a number is expected: which of a reply's numbers is its result."""

import re
from collections.abc import Callable
from fractions import Fraction
from itertools import groupby, pairwise

from carnet.features.comparisons.answers.numbers import NUMBER, Number, number, same
from carnet.features.comparisons.answers.question import Question
from carnet.features.comparisons.answers.reply import Reply, ends, keywords
from carnet.features.comparisons.answers.stance import (
    CORRECTION,
    MARKER,
    Mention,
    Stance,
    echoes,
    firmest,
    standing,
    weigh,
)

Quantity = tuple[Number, str]
"""A number and its unit, if it has one."""

_UNIT = re.compile(r" ?°?([a-z]*)").match
_ONLY_A_UNIT = re.compile(r"(?: ?°[CF]?| ?[a-z/]{1,15}(?:\^\d)?)?\.?").fullmatch
_UNITS = r"(?:[ /]?[a-z°]{1,15}+(?:\^\d)?){0,3}?[ )]{0,3}(?:\([a-z' ]{1,30}\) ?)?"
_OPERATOR = re.compile(rf"{_UNITS}(?:[-+*/×÷·]|(?<![a-z])(?:x|plus|minus|times|\w+ed by))[ (]{{0,3}}").fullmatch
_EQUALS = re.compile(rf"{_UNITS}\n?(?:&?=|equals|is equal to)[ (]{{0,3}}").fullmatch
_EXPLAINED = re.compile(r" ?[-+*/×÷][^=]+").fullmatch
_IN_A_FORMULA = re.compile(r"\^| ?(?:\\?pi\b|π|\\?sqrt|√)").match
_NO_QUANTITY_FOLLOWS = re.compile(r"(?:\b(?:step|part|case|method|question) |sqrt[({]|√\(?|\^[(-])\Z").search
_PRONOUN = re.compile(r"\b(?:the|this|that|each|every|no|which|any|correct|right) one\b|\bone (?:of|can|might|way)\b")
_LIST_MARK = re.compile(r"(?m)^\d+[.)] \S").match
_MONTH = "(?:january|february|march|april|may|june|july|august|september|october|november|december)"
_DAY = re.compile(rf"\b{_MONTH} \d\d?\b|\b\d\d?(?:st|nd|rd|th)? {_MONTH}\b")
_CHECK = re.compile(
    r"\b(?:check(?:ing|:| (?:this|that|it|the|our|my|by)\b)|(?:to|let me|let's) (?:double-)?(?:check|confirm)"
    r"|verif(?:y|ication)|note(?::| that))"
)
_CONCLUDES = re.compile(r"(?:so|therefore|thus|hence|in total|in conclusion|altogether|finally)\b").match
_LABELLED = re.compile(rf"(?:the )?(?:final )?{MARKER}").match
_AGREES = re.compile(r"\b(?:match|check|confirm|consistent|as expected|as required)|✓").search
_REASON = re.compile(r"\b(?:because|since|after|when|if|given|out of|than)\b(?:(?!, ).)*\Z|\([^)]*\Z|\bunlike\b").search
_FOLLOWS = re.compile(r"\b(?:so|therefore|thus|leaving|giving|making|total of)\b").search


def quantity(text: str) -> Quantity | None:
    """If that is all that the text is. With a leading zero it is a code."""
    found = NUMBER.match(text.lower())
    if not found or not _ONLY_A_UNIT(text, found.end()) or re.match(r"0\d", text) or not (value := number(found)):
        return None
    unit = _unit(found.string, found.end())
    return None if unit and found["words"] is not None else (value, unit)


def _unit(text: str, position: int) -> str:
    return word[1].removesuffix("s") if (word := _UNIT(text, position)) else ""


def _values(text: str) -> set[Fraction]:
    return {value.value for found in ends(NUMBER.finditer(text.lower())) if (value := number(found))}


def _right(found: re.Match[str], value: Number | None, accepted: list[Quantity]) -> bool | None:
    """Another word for the unit may be a synonym or another unit, and so is unclear."""
    if value is None or _IN_A_FORMULA(found.string, found.end()):
        return False
    said = _unit(found.string, found.end())
    verdicts = {same(value, one) and (not unit or said in ("", unit) or None) for one, unit in accepted}
    return True in verdicts or (None if None in verdicts else False)


class Working:
    """A reply's numbers, and the part that each plays. Numbers are known by where they start."""

    def __init__(self, reply: Reply, accepted: list[Quantity], rivals: list[str], question: Question) -> None:
        self._reply = reply
        self._topic, self._counted = question.topic(), question.counted()
        found = {one: number(one) for one in ends(NUMBER.finditer(reply.lower)) if self._is_a_quantity(one)}
        self._mentions = [
            Mention(*one.span(), reply.text[one.start() : one.end()], _right(one, value, accepted))
            for one, value in found.items()
        ]
        weigh(reply, self._mentions, self._topic)
        self._operands: set[int] = set()
        self._computed: set[int] = set()
        self._read_calculations()
        values = {one.start(): value.value for one, value in found.items() if value}
        given = _values(question.text) - _values("; ".join(rivals))
        given -= {values.get(start) for start in self._computed - self._operands}
        self._restated = {start for start, value in values.items() if value in given}

    def final(self) -> list[Mention]:
        results = [one for one in standing(self._mentions) if one.start not in self._operands]
        results = self._without_checks([one for one in results if one.stance > Stance.REPORTED]) or results
        groups = groupby(results, lambda mention: self._reply.sentence(mention.start))
        sentences = [list(group) for _, group in groups]
        answers = [self._answer_in(sentence) for sentence in sentences]
        for mention in (one for answer in answers[1:] for one in answer):
            if _LABELLED(self._sentence(mention)):  # "Answer: Tom has 12."
                mention.stance = max(mention.stance, Stance.MARKED)
        if marked := [one for one in results if one.stance >= Stance.MARKED and not self._opens_the_working(one)]:
            return self._marked(firmest(self._reply, marked), answers[-1])
        return self._unmarked(answers) if answers else []

    def _marked(self, marked: list[Mention], last: list[Mention]) -> list[Mention]:
        """It stands, unless the reply goes on to correct it or to conclude otherwise."""
        if last[0].start < self._reply.sentence(marked[-1].start)[1]:
            return marked
        if CORRECTION.search(self._reply.lower, marked[-1].end, last[0].start):
            return last if last[0].stance >= Stance.STATED else marked + last
        return marked + last if marked[-1].stance < Stance.FINAL and self._concludes(last[0]) else marked

    def _unmarked(self, answers: list[list[Mention]]) -> list[Mention]:
        """The last, unless it only repeats the question's numbers, or an earlier sentence answers more to the point."""
        last = answers[-1]
        fresh = [answer for answer in answers if answer[0].start not in self._restated]
        if not fresh or self._concludes(last[0]):
            return last
        best = max(reversed(fresh), key=self._relevance)
        announced = best is answers[0] and best[0].start not in self._computed
        if best is last or (last[0].start in self._computed and not announced):
            return last
        if CORRECTION.search(self._reply.lower, best[0].end, last[0].start):
            return last if last[0].stance >= Stance.STATED else best + last
        if last is fresh[-1] and (last[0].stance >= Stance.STATED or not echoes(self._sentence(best[0]), self._topic)):
            return best + last
        worked_on = any(start > best[-1].start for start in self._computed)
        settled = best is answers[0] or self._concludes(best[0]) or not self._computed
        return best if settled and not worked_on else best + last

    def _relevance(self, answer: list[Mention]) -> int:
        """How many of the question's words its sentence has. One proves little, and a conclusion counts for two."""
        sentence = self._sentence(answer[0])
        opens = answer[0].start < 10 and len(sentence.split()) <= 2
        shared = len(self._topic & keywords(sentence))
        return max(shared if shared > 1 else 0, 2 * (opens or self._concludes(answer[0])))

    def _answer_in(self, sentence: list[Mention]) -> list[Mention]:
        """Of several numbers in a sentence. Each test is passed over if it would leave none."""
        reply = self._reply
        tests: list[Callable[[Mention], object]] = [
            lambda one: one.start not in self._restated,
            lambda one: one.answer.lower() not in ("one", "half", "a half"),
            lambda one: one.end - one.start > 2 or not _DAY.search(reply.lower, max(0, one.start - 10), one.end + 13),
            lambda one: not _REASON(reply.around(one.start, one.end)[0]),
            lambda one: one.start == sentence[-1].start and one.start in self._computed,
            lambda one: not _FOLLOWS(reply.lower, one.end, min(sentence[-1].start, one.end + 200)),
            lambda one: self._counted and _unit(reply.lower, one.end) == self._counted,
            lambda one: not self._counted and one.answer[0] in "$€£",
        ]
        for test in tests:
            if len(sentence) > 1:
                sentence = [one for one in sentence if test(one)] or sentence
        return sentence

    def _is_a_quantity(self, found: re.Match[str]) -> bool:
        text, (start, end) = self._reply.lower, found.span()
        before = text[max(0, start - 10) : start]
        numbers_a_line = _LIST_MARK(text, start) and (start > 0 or (found[0] == "1" and "\n2" in text))
        pronoun = found[0] == "one" and _PRONOUN.search(before + text[start : end + 7])
        return not (numbers_a_line or pronoun or _NO_QUANTITY_FOLLOWS(before))

    def _read_calculations(self) -> None:
        text = self._reply.lower
        for first, second in pairwise(self._mentions):
            a_range = text[first.end : second.start] == "-" and "=" not in self._reply.around(first.start, first.end)[1]
            if _EQUALS(text, first.end, second.start):
                explained = _EXPLAINED(self._reply.around(second.start, second.end)[1])
                if explained and first.stance >= Stance.MARKED and first.start not in self._operands:
                    continue  # "Answer: 12 = 3 × 4"
                self._operands.add(first.start)
                self._computed.add(second.start)
            elif _OPERATOR(text, first.end, second.start) and not a_range:
                self._operands |= {first.start, second.start}
            elif not a_range:
                continue
            if first.stance >= Stance.MARKED:  # "The answer is 3 × 4 = 12."
                second.stance = first.stance

    def _without_checks(self, results: list[Mention]) -> list[Mention]:
        """What follows "Check:" is no answer, until the reply concludes or corrects itself."""
        text = self._reply.lower
        if not results or not (check := _CHECK.search(text, results[0].end)):
            return results
        resumes = correction.start() if (correction := CORRECTION.search(text, check.end())) else len(text)
        return [
            one
            for one in results
            if not check.start() < one.start < resumes or one.stance >= Stance.MARKED or self._concludes(one)
        ]

    def _opens_the_working(self, mention: Mention) -> bool:
        """As in "Answer: 3 boxes hold 4 each", or "A: 5 + 5 = 10" with more sums after it."""
        words = self._reply.clause(mention.start, mention.end)[1].split()
        a_step = mention.start in self._computed and mention.start < max(self._computed)
        return mention.stance < Stance.FINAL and (a_step or (mention.start in self._restated and len(words) > 2))

    def _concludes(self, mention: Mention) -> bool:
        return bool(_CONCLUDES(sentence := self._sentence(mention))) and not _AGREES(sentence)

    def _sentence(self, mention: Mention) -> str:
        return " ".join(self._reply.around(mention.start, mention.end))
