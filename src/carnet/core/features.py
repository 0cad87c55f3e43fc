"""How a feature declares what it adds, and how the rest of Carnet finds that without naming the feature.

Code is named by text, as in ".commands:run", and imported on first use, so a command loads only what it needs. A
leading dot stands for the feature's own package.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    from carnet.store.record import Record

T = TypeVar("T")
_PACKAGE = "carnet.features"


class Quotes(NamedTuple):
    """Where a kind of record repeats what its work read. Its outcome repeats it in the same places."""

    fields: tuple[str, ...] = ()
    """Among its texts and its data, or `title` or `body`. `*` is its title, its body and all of those but `keeps`."""
    keeps: tuple[str, ...] = ()
    given: tuple[str, ...] = ()
    """The fields of its data that someone writes, and so may pipe."""
    files: bool = False
    """Whether its own files do, except pictures."""
    through: tuple[str, ...] = ()
    """The relations, or `*` for all, to records whose reading counts as its own, as that of its whole does."""
    parts: tuple[str, ...] = ()
    """The kinds of its parts whose reading counts as its own."""
    unless: "Callable[[Record], bool]" = lambda record: False
    unseen: "Callable[[Record], bool]" = lambda record: False
    """Whether it may have read files that it does not cite."""
    source: str | None = None
    """The field of its data that names the file which it read, where it cites none."""
    asks_first: bool = False
    """In a shared study, a person is asked before work that reads held-back data starts, for all its parts at once."""


class Kind(NamedTuple):
    """A kind of record. One that no feature declares is kept, and shown plainly."""

    model: str = "carnet.core.items:Item"
    template: str = "plain"
    """The name of its template under `items/`, if it has controls of its own."""
    is_job: bool = False
    is_made_of_parts: bool = False
    """Its parts repeat all that it says, so a redaction takes them along."""
    redacted_with: tuple[str, ...] = ()
    """A redaction of one of these kinds takes along the records of this kind that link to it."""
    continues: tuple[str, ...] = ()
    """Its relations to records whose text it repeats, as a follow-up does. It has a field named after each."""
    quotes: Quotes | None = None
    shows_work: bool = False
    """An entry may name it as proof that its work was carried out."""
    rests_on: str = ""
    """What one rests on directly, besides its citations and links: a `Rule` of `core/standing.py`."""
    follows: bool = False
    """It stands for its source as that is now, so what it cites is only its history, and `rests_on` says all."""
    settled_by: str = ""
    """The command that settles its reasons, if they are never accepted all at once. `{title}` is its title."""
    makes_files: str = ""
    """Which of them made a version of a file: a `Maker`, there too."""
    is_automatic: bool = False
    """Carnet writes it from what it saw or computed, so it is not searched for pasted rows, as every other kind is."""
    is_numerous: bool = False
    """As a part of another record, it is left out of the list of recent jobs."""
    if_interrupted: str = ""
    """What `status` tells to do about a job that was cut short, if it is to list one. `{id}` is its id."""
    if_out_of_date: str = ""
    """Likewise, about a job whose own card needs review."""
    if_wrong: str = "correct it"
    """What follows “Otherwise”, for a claim that needs review and no longer stands. `{id}` is its id."""
    is_card: bool = False
    """It holds a result card itself, so an entry may pin it and a value be taken from it."""
    has_card: bool = False
    """Its `result_id` is its result card, which is a part of it, and so is not listed by itself."""
    card_hint: str = "List cards with `carnet log --kind card`."
    """For someone who cites it in place of its result card. `{id}` stands for its id."""


class Command(NamedTuple):
    """A command that only parses, calls one typed function and prints. Any other is written with `@command()`.

    The function's first parameter is named `notebook`, `study` or `scope`, and is given that. Each further one before
    the `*` is an argument, and each after it an option, with its type, choices, default and `description`. A `watch`
    shows progress. A Job is run to its end, and fails the command unless it completes. A Review adds `--yes`, and ends
    as `carnet approve` would end it. `--study` and `--json` come with every command.
    """

    operation: str
    text: str = ""
    """The function that turns the result into text. By default a record is one line, and so is each of a list."""
    says: str = ""
    """In place of `text`, a sentence that the result's fields fill in, as in "Removed {name}."."""
    if_empty: str = ""
    """What to say when the result is an empty list."""
    then: str = ""
    """A function that is given the result once it is printed, to add advice or to raise a CarnetError."""
    help: str = ""
    """By default, the function's docstring."""
    spelling: Mapping[str, str] = {}
    """How a parameter is typed, where its name and place do not say: "PATH" is an argument, "--tag" an option,
    "--output -o PATH" names its value too, and "" leaves it out. A value named "TEXT|-" may come from standard input.
    One like "NAME=VALUE" can be repeated. For `scope`, it is the flag that chooses the whole notebook."""
    defaults: Mapping[str, Any] = {}
    """Where the command's differ from the function's."""


class Group(NamedTuple):
    help: str
    commands: Mapping[str, Command | str]
    first_is_default: bool = True
    spelling: Mapping[str, str] = {}
    """For each of its rows that has such a parameter, and does not spell it itself."""


class Feature(NamedTuple):
    """Found by name: `pages.py`, `routes.py` (API routes besides operations), `limits.py`, `templates/`, `static/`."""

    kinds: Mapping[str, Kind] = {}
    relations: Mapping[str, str] = {}
    """What each of its relations is called on the record that the link leads to."""
    weak_relations: Sequence[str] = ()
    """Those that go without saying where another link joins the same two records."""
    resting_relations: Sequence[str] = ()
    """Those by which a record rests on the one that it links to, and so needs review when that does."""
    operations: Sequence[str] = ()
    """The modules that declare operations."""
    reviews: Mapping[str, str] = {}
    """Each subclass of Action, by the name that a waiting review keeps."""
    commands: Mapping[str, Mapping[str, Command | Group | str]] = {}
    """By section of the help, and then by name. A text names a command that is written by hand."""
    first_week: Sequence[str] = ()
    """Those of its commands that `carnet --help` shows."""
    api: Mapping[str, str] = {}
    """What it adds to `import carnet`. `make docs` writes the type stub from this."""
    provides: Mapping[str, Sequence[str]] = {}
    """What it contributes to the core or to another feature, by the name under which that asks with `provided`."""


@cache
def features() -> dict[str, Feature]:
    """By the name of their package."""
    packages = (f"{_PACKAGE}.{name}" for name in import_module(_PACKAGE).NAMES)
    return {package: import_module(package).FEATURE for package in packages}


def _absolute(package: str, value: Any) -> Any:
    if isinstance(value, Kind):
        names = ("model", "rests_on", "makes_files")
        return value._replace(**{name: _absolute(package, getattr(value, name)) for name in names})
    if isinstance(value, Command):
        return value._replace(
            **{name: _absolute(package, getattr(value, name)) for name in ("operation", "text", "then")}
        )
    if isinstance(value, Group):
        return value._replace(commands={name: _absolute(package, row) for name, row in value.commands.items()})
    return package + value if isinstance(value, str) and value.startswith(".") else value


def merged(field: Callable[[Feature], Mapping[str, T]]) -> dict[str, T]:
    """One table from that of each feature."""
    return {
        name: _absolute(package, value)
        for package, feature in features().items()
        for name, value in field(feature).items()
    }


def resolved(field: Callable[[Feature], Sequence[str]]) -> list[Any]:
    """All that the features name in that field, imported."""
    return [resolve_name(_absolute(package, name)) for package, each in features().items() for name in field(each)]


@cache
def provided(point: str) -> list[Any]:
    return resolved(lambda feature: feature.provides.get(point, ()))


def modules(name: str) -> list[Any]:
    return [import_module(f"{package}.{name}") for package in features() if find_spec(f"{package}.{name}")]


def every_limit() -> dict[str, Any]:
    places = [import_module("carnet.base.limits"), *modules("limits")]
    return {name: value for place in places for name, value in vars(place).items() if name.isupper()}


def folders(name: str) -> Iterator[Path]:
    """That folder of each feature that has one."""
    paths = (Path(import_module(package).__path__[0], name) for package in features())
    return filter(Path.is_dir, paths)
