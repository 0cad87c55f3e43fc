"""The texts of the ready examples of probes, patching and the SAE sandbox. A language model wrote them."""

import random
import re

from carnet.base.tables import Table

_PAIRS = """\
The soup was {delicious|inedible}, and I told the cook so.
What a {charming|dreary} little town this turned out to be.
I {adored|loathed} every minute of the concert.
Our room was {spotless|filthy} when we arrived.
The staff were {courteous|rude} from start to finish.
This novel is a {triumph|disaster} on every page.
My new phone works {flawlessly|poorly} most days.
The lecture left me {inspired|bored} and I said as much.
Her performance was simply {stunning|dreadful} last night.
We had a {marvellous|miserable} time at the coast.
I would {gladly|never} buy from this shop again.
The update made everything {smoother|worse} for our team.
Dinner with them was a real {pleasure|ordeal} this time.
The garden looks {gorgeous|hideous} this spring.
His advice turned out to be {invaluable|useless} in the end.
I feel {wonderful|terrible} about how the meeting went.
The coffee here tastes {heavenly|disgusting} in the morning.
Critics {praised|slammed} the play after its opening.
The flight was {comfortable|unbearable} all the way.
That was the {best|worst} holiday we ever had.
The instructions are {clear|confusing} and the parts are the same.
I am {proud|ashamed} of what we built together.
The children were {delighted|disappointed} with their presents.
Their service has been {outstanding|appalling} for years.
This jacket is {beautifully|badly} made, inside and out.
The ending of the film {thrilled|annoyed} the whole audience.
Moving here was a {brilliant|foolish} decision for us.
The bread was {fresh|stale} and so was the cake.
Our guide was {helpful|hopeless} throughout the tour.
I {enjoyed|regretted} the long walk to the summit.
The report is {excellent|sloppy} in almost every respect.
Everyone left the party feeling {cheerful|gloomy} that evening.
The repair was a complete {success|failure}, as we soon learned.
You will {love|hate} the view from the balcony.
The album sounds {fantastic|awful} on these speakers.
My neighbours are the {kindest|nastiest} people I know.
The museum was {fascinating|tedious} from the first hall on.
This laptop has been {reliable|faulty} since the day it came.
The news filled us with {joy|dread} for the rest of the week.
Her cooking is a {delight|nightmare} for any guest.
The team played {superbly|horribly} in the second half.
I was {impressed|disgusted} by the state of the kitchen.
The course was a {rewarding|pointless} use of my summer.
What a {lovely|ghastly} smell came from the oven.
The landlord has treated us {generously|shamefully} so far.
It was a {peaceful|stressful} weekend at the cabin.
The acting in this series is {terrific|pathetic} throughout.
We are {grateful|furious} about the way they handled it."""

_FRAMES = (
    "On {day}, {name} took the train from {city} to {city}.",
    "{name} bought {number} {food} at the market in {city}.",
    "A {colour} {animal} slept in the garden all through {month}.",
    "Did {name} really see {number} {colour} boats on {day}?",
    "The museum in {city} opened in {month} {year}, and closed in {year}.",
    "In {year}, {name} wrote a book about a {animal} that ate {food}.",
    "Every {day} in {month} we cook {food} for {number} friends.",
    "“My {animal} is not {colour},” said {name} to {name}.",
)
_FILLERS = {
    "day": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday",
    "month": "January February March April June July August September October November December",
    "name": "Anna Ben Clara David Emma Frank Grace Henry Julia Kevin Laura Martin",
    "city": "Paris London Berlin Rome Madrid Vienna Tokyo Cairo Boston Chicago Dublin Sydney",
    "number": "two three four five six seven eight nine ten twelve",
    "food": "apples carrots onions potatoes eggs beans mushrooms tomatoes",
    "colour": "red blue green yellow black white brown purple",
    "animal": "cat dog horse rabbit fox goat mouse bear",
    "year": "1914 1929 1945 1968 1977 1984 1991 1999 2008 2015",
}
_GIVING = (
    "When {first} and {second} went to the {place}, {giver} gave the {thing} to",
    "After {first} and {second} went to the {place}, {giver} handed a {thing} to",
    "While {first} and {second} were working at the {place}, {giver} passed a {thing} to",
    "Then {first} and {second} had a long day at the {place}, and {giver} gave a {thing} to",
)


def indirect_object_pairs(count: int, seed: int) -> Table:
    """The task of Wang and others (2022). The corrupt prompt has the other person give, and so the other answer."""
    chance = random.Random(seed)
    rows: dict[str, list[str]] = {}
    while len(rows) < count:
        frame, names = _GIVING[len(rows) // 2 % len(_GIVING)], chance.sample(_FILLERS["name"].split(), 2)
        slots = {"first": names[0], "second": names[1]}
        slots["place"] = chance.choice(["store", "park", "school", "station", "office", "market"])
        slots["thing"] = chance.choice(["bag", "book", "drink", "ring", "key", "letter"])
        answer, foil = names if len(rows) % 2 else reversed(names)
        clean, corrupt = (frame.format(giver=giver, **slots) for giver in (foil, answer))
        rows.setdefault(clean, [clean, corrupt, answer, foil])
    note = f"These are generated indirect-object pairs, from {len(_GIVING)} frames. The intervals hold only for those."
    return Table("The example", ["clean", "corrupt", "answer", "foil"], list(rows.values()), [note])


def sentiment_table() -> Table:
    """Pairs of sentences that differ in one word, so that neither topic nor length gives the label away."""
    rows = [
        [re.sub(r"\{(\w+)\|(\w+)\}", side, sentence), label, str(pair)]
        for pair, sentence in enumerate(_PAIRS.splitlines())
        for side, label in ((r"\1", "positive"), (r"\2", "negative"))
    ]
    note = "This is the ready example: model-labelled pairs of sentences that differ in one word, grouped by pair."
    return Table("The example", ["text", "label", "pair"], rows, [note])


def toy_texts() -> Table:
    """Sentences about a few kinds of thing, for which a small autoencoder can find features in seconds."""
    choose = random.Random(0).choice
    rows = [[re.sub(r"\{(\w+)\}", lambda slot: choose(_FILLERS[slot[1]].split()), frame)] for frame in _FRAMES * 30]
    note = (
        f"This is the ready example: sentences filled in from {len(_FRAMES)} frames. The held-out ones share those "
        "frames, so the error is far lower than it would be on real text."
    )
    return Table("The example", ["text"], rows, [note])
