"""An autoencoder's features, each in the texts where it is strongest."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from carnet.features.analyze.autoencoder import Autoencoder
from carnet.features.analyze.loaded import Loaded
from carnet.features.analyze.logprobs import percent
from carnet.features.analyze.sae_measures import Corpus, Usage
from carnet.views.blocks import Note, Table, Token, Tokens
from carnet.views.charts import visible
from carnet.views.plots import Block

_SHOWN, _LISTED = 6, 500
_BROKEN = "\N{REPLACEMENT CHARACTER}"


class _Piece(NamedTuple):
    """A token, or the several that make up a character."""

    text: str
    places: range


@dataclass
class Gallery:
    model: Loaded
    sae: Autoencoder
    corpus: Corpus
    usage: Usage

    def blocks(self, asked: list[int]) -> list[Block]:
        live, strongest = self._ranked(), self.usage.top_values[:, 0].tolist()
        listed = Table.of(
            {
                "Feature": feature,
                "Fires on": self._share(feature),
                "Strongest": f"{strongest[feature]:.3g}",
                "Top examples": " · ".join(dict.fromkeys(map(self._marked, self._tops(feature)))),
            }
            for feature in sorted(live, key=lambda feature: -strongest[feature])[:_LISTED]
        )
        more = f"The table has the strongest {_LISTED:,} of the {len(live):,} live features, and the arrays have all. "
        next_step = "To steer with a feature, give Interventions this result's id as the direction, and its number."
        return [*map(self._shaded, asked or live[:_SHOWN]), Note(text=more * (len(live) > _LISTED) + next_step), listed]

    def _ranked(self) -> list[int]:
        """The live ones by their weakest top example, so that no fluke leads, and those that are on everywhere last."""
        fires, weakest = self.usage.fires.tolist(), self.usage.top_values[:, -1].tolist()
        live = (feature for feature, count in enumerate(fires) if count)
        return sorted(live, key=lambda feature: (fires[feature] > len(self.corpus.activations) / 10, -weakest[feature]))

    def _share(self, feature: int) -> str:
        return percent(int(self.usage.fires[feature]) / len(self.corpus.activations))

    def _tops(self, feature: int) -> list[int]:
        return [place for place in self.usage.top_tokens[feature].tolist() if place >= 0]

    def _around(self, place: int, before: int, after: int) -> Iterator[_Piece]:
        window = bisect_right(self.corpus.starts, place) - 1
        start, ids = self.corpus.starts[window], self.corpus.windows[window][1:]
        first, end = max(0, place - start - before), min(len(ids), place - start + after + 1)
        for stop, text in enumerate(self.model.texts(ids[first:end]), first + 1):
            whole = str(self.model.tokenizer.decode(ids[first:stop])) if _BROKEN in text else text
            if not whole.endswith(_BROKEN) or stop == end:
                yield _Piece(whole.strip(_BROKEN), range(start + first, start + stop))
                first = stop

    def _marked(self, place: int) -> str:
        marked = (f"[{text}]" if place in places else text for text, places in self._around(place, 3, 2))
        return "".join(marked).strip().replace("\n", "↵")

    def _shaded(self, feature: int) -> Block:
        tokens: list[Token] = []
        most = float(self.usage.top_values[feature, 0])
        for place in self._tops(feature):
            tokens += [Token(text="\n")] * bool(tokens)
            for text, places in self._around(place, 12, 6):
                activations = self.corpus.activations[places.start : places.stop].to(self.sae.b_dec)
                value = float(self.sae.encode(activations)[:, feature].max())
                tokens.append(Token(text=text, shade=min(1, value / most), hover=f"“{visible(text)}”: {value:.3g}"))
        caption = f"Feature {feature} fires on {self._share(feature)} of the tokens, at up to {most:.3g}."
        return Tokens(tokens=tokens, caption=caption) if tokens else Note(text=f"Feature {feature} never fired.")
