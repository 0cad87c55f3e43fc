"""The card of a comparison: rates, paired differences and flips, each with its interval."""

from collections.abc import Iterator

from carnet.core.cards.card import Card
from carnet.features.comparisons.card.figures import CardFigures
from carnet.features.comparisons.card.tables import CardTables
from carnet.views.blocks import Facts, Note
from carnet.views.plots import Block

SETTLE = "Settle the unclear answers"


class ComparisonCard(CardFigures, CardTables):
    @property
    def finding(self) -> str:
        """Another version of a scorer that gives the same rates changes nothing."""
        asked = [*self.slice_tables(), *(self.contrast_tables() if self.contrast else ())]
        more = (f"; {' '.join(map(str, row))}" for table in asked for row in table.rows)
        return self.model_copy(
            update={"scorer": self.scorer and self.scorer.rpartition("@")[0], "agreements": []}
        ).gist + "".join(more)

    def finding_since(self, earlier: Card) -> str:
        """Nor does a sweep that was added since."""
        had = {one.name for one in earlier.conditions} if isinstance(earlier, ComparisonCard) else set()
        known = {name for one in self.dose_responses if one.doses_in(had) for name in one.conditions}
        return self.only((self.references.keys() - self.swept) | had | known).finding

    def brief(self) -> Iterator[Block]:
        """For a timeline."""
        yield from filter(None, [self.figures().get("rates"), self.unswept.estimates()])
        yield from (Note(text=sweep.sentence) for sweep in self.dose_responses)
        if not self.scorer or any(tally.unscored or tally.unclear or tally.unfinished for tally in self.conditions):
            yield self.counts()
        yield from (Note(text=notice, warns=True) for notice in self.notices)

    def contents(self) -> Iterator[Block]:
        yield Note(text=self.sentence)
        yield from filter(None, [self.lead()])
        yield from self.details()

    def details(self, *, has_buttons: bool = False) -> Iterator[Block]:
        """A page that has buttons to settle unclear answers needs no commands for it."""
        asked = [("Model", self.models or None), ("Design", self.extent), ("Baseline", self.baseline)]
        yield Facts.of([*asked, ("Scored by", self.scored_by)])
        yield from (Note(text=notice, warns=True) for notice in self.notices)
        yield from (Note(text=step) for step in self.next_steps if not (has_buttons and step.startswith(SETTLE)))
        figures, own = self.figures(), self.unswept
        yield from self._sweeps() if self.is_all_sweeps else ()
        yield from filter(None, [own.estimates(), own.on_fitted_cases()])
        yield from filter(None, [figures.get("differences"), own.corrections(), *own.slice_tables()])
        yield from filter(None, [figures.get("contrasts"), *own.contrast_tables()])
        yield from filter(None, [figures.get("flips"), own.flips()])
        yield from () if self.is_all_sweeps else self._sweeps()
        yield self.counts()
        for agreement in self.agreements:
            yield from agreement.contents()
        if figures:
            yield Note(text=self.method)

    def latex(self, title: str, id: str) -> str:
        """A table for the comparison, and one for each sweep."""
        from carnet.features.comparisons.paper_table import latex

        parts = [] if self.is_all_sweeps else [self.unswept]
        for sweep in self.dose_responses:
            own = self.only([name for name in sweep.conditions if name in self.swept or self.is_all_sweeps])
            parts.append(own.model_copy(update={"dose_responses": [sweep]}))
        return "\n".join(latex([one], f"the card {id}") for one in parts)

    def _sweeps(self) -> Iterator[Block]:
        for sweep in self.dose_responses:
            response, soundness = self._curves(sweep)
            is_lead = self.is_all_sweeps and sweep is self.dose_responses[-1] and not self.slices
            yield Note(text=f"Sweep: {sweep.legend}")
            yield from filter(None, [None if is_lead else response, soundness])
            yield from self.sweep_tables(sweep)
