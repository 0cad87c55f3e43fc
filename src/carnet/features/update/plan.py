"""What an update would do: the stale work beneath the claims that need review, in the order in which to do it."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from carnet.base.credentials import is_credential_name
from carnet.base.errors import BadInput, CarnetError
from carnet.base.wording import and_more
from carnet.core import kinds
from carnet.core.entries import EXECUTED
from carnet.core.features import provided
from carnet.core.items import a
from carnet.core.notebook import Notebook
from carnet.core.standing import Node, Standing
from carnet.core.studies import imported_ids
from carnet.features.steps.ancestry import Ancestry, Work
from carnet.features.steps.dependencies import ADDED
from carnet.features.steps.exports import OUTDATED, printout_now, shown_by, would_differ
from carnet.features.steps.step import OUTPUT, STEP, ran_a_command
from carnet.features.update.earlier import GET_THE_NEWER, earlier_versions
from carnet.features.update.recipes import BuildTarget, Invocation, Recipes, rewritten
from carnet.store.record import OUTCOME, PART_OF


def updaters(kind: str) -> list[Any]:
    """For a job that is no step, a feature may provide two functions of the notebook and its id.

    The first gives `why` it is out of date and any `obstacle`, or None. The second is also given a watcher, does the
    work, and returns what has the new card's `id`.
    """
    return provided(f"update_of_{kind}")


@dataclass(eq=False)
class Task:
    """One command to run again."""

    invocation: Invocation
    work: Work
    """The latest run among its targets'."""
    targets: list[BuildTarget] = field(default_factory=list)
    """Those of its outputs that are, or may turn out to be, out of date."""
    moved: dict[str, str] = field(default_factory=dict)
    """What it read that is no longer so, each with the cause."""
    added: set[str] = field(default_factory=set)
    """Those of `moved` that are new in a folder that it listed."""
    edited: dict[str, None] = field(default_factory=dict)
    """Its outputs that were edited by hand, and are stale for no other reason."""
    missing: dict[str, None] = field(default_factory=dict)
    after: "dict[Invocation, None]" = field(default_factory=dict)
    caution: str = ""
    """Why it runs only when it is named."""
    held: str = ""
    """Why it will not run, and what to do."""

    def add(self, target: BuildTarget) -> None:
        self.targets.append(target)
        self.work = max(self.work, target.work, key=lambda work: work.outcome.order)

    def is_idle_export(self, notebook: Notebook) -> bool:
        """Whether it would write the same file as before, from the same result."""
        return bool(shown_by(self.work)) and not (self.missing or self.edited or would_differ(notebook, self.work))

    @property
    def why(self) -> str:
        paths = {
            "changed": [path for path, cause in self.moved.items() if cause not in (ADDED, OUTDATED, "missing")],
            "added": sorted(self.added),
            "missing": [*(path for path, cause in self.moved.items() if cause == "missing"), *self.missing],
            "shows an earlier result": [path for path, cause in self.moved.items() if cause == OUTDATED],
            "edited by hand": list(self.edited),
        }
        said = [f"{and_more(some, 3)} {how}" for how, some in paths.items() if some]
        return "; ".join(said) or "If an earlier step changes what it reads"


class UpdatePlan(NamedTuple):
    tasks: list[Task]
    jobs: list[str]
    """Other work beneath the claims that may be out of date, such as a comparison whose answer key changed."""
    marked: list[str]
    """The claims that it is for."""
    recipes: Recipes


def plan_for(standing: Standing, ids: Sequence[str]) -> UpdatePlan:
    """`ids` are claims, whose work alone is wanted, and steps, which come with what is before and after them."""
    recipes = Recipes(standing)
    steps = [id for id in ids if standing.head(id).kind == STEP]
    named = [id for id in ids if id not in steps]
    for id in named:
        if not (kinds.can_need_review(kind := standing.head(id).kind) or kinds.kind_named(kind).if_out_of_date):
            raise BadInput(f"{id} is {a(kind)}, and an update is for claims, steps, comparisons and stress tests.")
    marked = list(filter(standing.needs_review, named or [head.id for head in standing.claims()]))
    parts = standing.index.incoming(named, PART_OF)  # A card that was scored again cites the corrected file itself.
    cards = [part.source for part in parts if part.kind == kinds.CARD and not part.superseded]
    beneath = [node for node in standing.beneath([*marked, *named, *cards]) if standing.head(node.id).kind != STEP]
    doubted = list(filter(standing.needs_review, beneath))
    asked = [target for step in steps for target in _ended(recipes, step)]
    chosen = {Invocation.of(target.work) for target in asked}
    tasks = _tasks(recipes, [*_wanted(standing, recipes, doubted), *asked], chosen)
    if steps and not named:
        tasks, doubted = _around(tasks, chosen), []
    _hold(standing, recipes, tasks, chosen)
    owners = (standing.head(node.id).parent or node.id for node in doubted)
    jobs = list(dict.fromkeys(id for id in owners if updaters(standing.head(id).kind)))
    _hold_idle_exports(standing, list(tasks.values()), jobs)
    return UpdatePlan(list(tasks.values()), jobs, marked, recipes)


def _hold_idle_exports(standing: Standing, tasks: list[Task], jobs: list[str]) -> None:
    """They are left out if nothing that comes before them can change the results that they show."""
    notebook, late = standing.notebook, after_results(tasks)
    idle = [task for task in late if not task.held and task.is_idle_export(notebook)]
    busy = (task for task in tasks if task not in late or (shown_by(task.work) and task not in idle))
    if not idle or not all(task.held for task in busy):
        return
    if all(found.obstacle for id in jobs if (found := updaters(standing.head(id).kind)[0](notebook, id))):
        for task in idle:
            source = standing.head(shown_by(task.work) or "")
            task.held = f"It shows the {source.kind} {source.id[:8]}, which is out of date itself. Settle that first."


def after_results(tasks: Sequence[Task]) -> list[Task]:
    """The exports and what reads them. They run last, once cards are saved and comparisons are scored again."""
    late: dict[Invocation, Task] = {}
    for task in tasks:
        if shown_by(task.work) or not late.keys().isdisjoint(task.after):
            late[task.invocation] = task
    return list(late.values())


def next_steps(standing: Standing, claims: Sequence[str]) -> dict[str, str]:
    """By path, what to do about each file, however far upstream, that leaves a step to run or is an earlier version."""
    plan = plan_for(standing, claims)
    tasks = sorted(plan.tasks, key=lambda task: not task.held)
    changed = {reason.path for id in plan.marked for reason in standing.reasons(id) if reason.is_mark}
    changed -= {target.key[1] for task in tasks for target in task.targets}
    earlier = {path: said for path in changed if path and (said := earlier_versions(standing, path))}
    direct = [(path, task) for task in tasks for path in (*task.moved, *task.missing, *(task.held and task.edited))]
    upstream = [
        (reason.path, task)
        for task in tasks
        for target in task.targets
        for reason in standing.reasons(Node(target.work.id, target.key[1] or ""))
        if reason.path and reason.is_mark
    ]
    return {path: " ".join([*said, GET_THE_NEWER]) for path, said in earlier.items()} | {
        path: f"Step {task.work.id[:8]}: {task.held}" if task.held else "Run `carnet update`."
        for path, task in (*upstream, *direct)
    }


def _ended(recipes: Recipes, step: str) -> list[BuildTarget]:
    if not (targets := recipes.as_made_today(step)):
        raise BadInput(f"The step {step[:8]} did not end, so nothing says what it reads.", "Run it with `carnet exec`.")
    return targets


def _wanted(standing: Standing, recipes: Recipes, nodes: list[Node]) -> Iterator[BuildTarget]:
    """What these claims rest on directly. A file that one cites may have had no maker then, and have one now."""
    cited = standing.index.citations([node.id for node in nodes if kinds.can_need_review(standing.head(node.id).kind)])
    for path, folder in dict.fromkeys((one.path, one.folder) for one in cited):
        yield from (BuildTarget(*making) for making in recipes.makers_of(path, folder=folder))
    history = _reported_failures(standing, nodes)
    for ground in dict.fromkeys(ground for node in nodes for ground in standing.grounds(node)):
        if isinstance(ground, Node) and standing.head(ground.id).kind == STEP and ground not in history:
            making = recipes.maker(ground.part)
            yield from [BuildTarget(*making)] if making else recipes.as_made_today(ground.id)


def _reported_failures(standing: Standing, nodes: list[Node]) -> set[Node]:
    """An entry that names a step which did not complete tells what happened then, and does not ask for it again."""
    reports = standing.index.links_from({node.id for node in nodes}, EXECUTED)
    ends = standing.index.incoming({link.target for link in reports}, PART_OF)
    completed = {end.target for end in ends if end.kind == OUTCOME and end.outcome == "completed"}
    return {Node(link.target, link.source) for link in reports if link.target not in completed}


def _tasks(recipes: Recipes, wanted: list[BuildTarget], chosen: Collection[Invocation]) -> dict[Invocation, Task]:
    """An intermediate file that was tidied away is made again only if a step that must run reads it."""
    needed = {target.key: target for target in wanted}
    while True:
        tasks = _stale(recipes, needed, chosen)
        absent: dict[tuple[str, str | None], BuildTarget] = {}
        for task in tasks.values():
            for end in {target.work.outcome.id for target in task.targets}:
                for target in (BuildTarget(*making) for _, makers in recipes.sources(end, None) for making in makers):
                    if (earlier := Invocation.of(target.work)) != task.invocation:
                        task.after |= {earlier: None} if earlier in tasks else {}
                        absent |= {target.key: target} if _is_absent(recipes, target) else {}
        if absent.keys() <= needed.keys():
            return _in_order(tasks)
        needed |= absent


def _stale(
    recipes: Recipes, needed: dict[tuple[str, str | None], BuildTarget], chosen: Collection[Invocation]
) -> dict[Invocation, Task]:
    """An output that was only edited by hand makes what follows it stale once its step is named."""
    tasks: dict[Invocation, Task] = {}
    stale = set()
    for target, above in recipes.upstream(needed.values()):
        moved, is_absent = recipes.moved(*target.key), target.key in needed and _is_absent(recipes, target)
        is_stale, path = moved or is_absent or any(one.key in stale for one in above), target.key[1]
        is_stale = is_stale or recipes.shows_a_marked_result(target)
        edited = [path] if path and not is_stale and target.key in needed and recipes.is_edited(path) else []
        if is_stale or edited:
            task = tasks.setdefault(invocation := Invocation.of(target.work), Task(invocation, target.work))
            stale |= {target.key} if is_stale or invocation in chosen else set()
            task.add(target)
            task.edited |= dict.fromkeys(edited)
            task.moved |= moved
            task.added |= {path for path, cause in moved.items() if cause == ADDED}
            task.missing |= {target.output.path: None} if target.output and is_absent else {}
    return tasks


def _is_absent(recipes: Recipes, target: BuildTarget) -> bool:
    return bool(target.output and recipes.is_missing(target.output.path))


def _in_order(tasks: dict[Invocation, Task]) -> dict[Invocation, Task]:
    """Where commands feed each other in a circle, the one that ran first goes first."""
    while True:
        try:
            sorter = TopologicalSorter({invocation: task.after for invocation, task in tasks.items()})
            return {invocation: tasks[invocation] for invocation in sorter.static_order()}
        except CycleError as error:
            circle = error.args[1]
            first = min(range(1, len(circle)), key=lambda place: tasks[circle[place]].work.outcome.order)
            del tasks[circle[first]].after[circle[first - 1]]


def _around(tasks: dict[Invocation, Task], chosen: Collection[Invocation]) -> dict[Invocation, Task]:
    kept = set(chosen)
    for task in tasks.values():
        if not kept.isdisjoint(task.after):
            kept.add(task.invocation)
    for task in reversed(tasks.values()):
        if task.invocation in kept:
            kept.update(task.after)
    return {invocation: task for invocation, task in tasks.items() if invocation in kept}


def _lacking(recipes: Recipes, tasks: dict[Invocation, Task]) -> dict[Invocation, set[str]]:
    """The files that this clone never had, which each needs itself or for an input that has to be made first."""
    lacking: dict[Invocation, set[str]] = {invocation: set() for invocation in tasks}
    for invocation, task in tasks.items():
        for path, makers in (absent for target in task.targets for absent in recipes.absent_inputs(target)):
            earlier = [lacking.get(Invocation.of(making.work), set()) for making in makers]
            lacking[invocation] = lacking[invocation].union(*(earlier or [{path}]))
    return lacking


def _hold(standing: Standing, recipes: Recipes, tasks: dict[Invocation, Task], chosen: Collection[Invocation]) -> None:
    notebook = standing.notebook
    for invocation, lacks in _lacking(recipes, tasks).items():
        task = tasks[invocation]
        needs = f"It needs {and_more(sorted(lacks), 3)}, which is private and not in this clone." if lacks else ""
        task.held = _obstacle(notebook, task.work)
        if not all(is_credential_name(path.rpartition("/")[2]) for path in lacks):  # A variable may stand in for one.
            task.held = f"{needs} Put that in place, or update where {task.work.intent.by.name} ran the step."
        task.caution = "" if task.held else needs or _caution(notebook, recipes, task.work)
        if not (task.held or task.caution) and len(task.edited) == len(task.targets):
            task.caution = f"{and_more(list(task.edited), 3)} was edited by hand, and this step would write it anew."
        advice = f"{task.caution} It runs only when named"
        if not task.held and (earlier_files := _earlier_inputs(standing, task, tasks)):
            task.caution = f"{earlier_files} {task.caution}".strip()
            advice = f"{earlier_files} {GET_THE_NEWER} To go back on purpose, name the step"
        if task.caution and task.invocation not in chosen:
            task.held = f"{advice}: `carnet update {task.work.id[:8]}`."
    for task in reversed(tasks.values()):  # A file is not made anew without the step that then rewrites it.
        for earlier in map(tasks.__getitem__, task.after if task.held else ()):
            shared = rewritten(task.work).intersection(output.path for output in earlier.work.cited(OUTPUT))
            if shared and not earlier.held:
                earlier.held = f"It would undo what step {task.work.id[:8]} did to {min(shared)}. {task.held}"


def _earlier_inputs(standing: Standing, task: Task, tasks: dict[Invocation, Task]) -> str:
    """Apart from those that are made anew first."""
    before = [task, *(tasks[one] for one in task.after if not tasks[one].held)]
    remade = {target.key[1] for one in before for target in one.targets}
    paths = (path for path, cause in task.moved.items() if cause == "changed" and path not in remade)
    said = dict.fromkeys(one for path in paths for one in earlier_versions(standing, path, task.work.id))
    return " ".join(list(said)[:3])


def _obstacle(notebook: Notebook, work: Work) -> str:
    """Why it cannot be run from its record at all."""
    data = work.intent.data | work.outcome.data
    if shown_by(work):
        try:
            printout_now(notebook, work)
        except CarnetError as error:
            return str(error)
        return ""
    if data.get("cell") is not None:
        return "It is a cell, which needs what its kernel held. Run its notebook again."
    if work.intent.redacted or not ran_a_command(data.get("command", ()), data.get("observer"), data.get("exit_code")):
        return "It has no command on record. Make its files again with `carnet exec`."
    if not data.get("command_is_exact", True):
        return (
            "Its command was recorded with a secret masked, or bytes that are not text, so it cannot be run from the "
            "record. Run it with `carnet exec`, and pass keys in environment variables."
        )
    if any(link.kind == "sitting" for link in notebook.store.index.incoming([work.id], PART_OF)):
        return f"It would call a model. Run it yourself: `carnet exec --record-calls -- {shlex.join(data['command'])}`."
    return ""


def _was_run_here(notebook: Notebook, recipes: Recipes, work: Work) -> bool:
    """Whether this writer has run the same command, in the same folder and with the same redirections."""
    if work.intent.data.get("writer") == notebook.store.writer:
        return True
    invocation = Invocation.of(work)
    runs = filter(None, map(Ancestry(notebook.store.index).work_of_step, recipes.runs_of(invocation)))
    return any(
        run.intent.data.get("writer") == notebook.store.writer and Invocation.of(run) == invocation for run in runs
    )


def _caution(notebook: Notebook, recipes: Recipes, work: Work) -> str:
    data = work.intent.data | work.outcome.data
    if data.get("observer") == "host":
        return "Only an agent's hook saw it, so its files are a guess."
    if "imported" in data or work.id in imported_ids(notebook, work.intent.study):
        return "It was imported."
    if not _was_run_here(notebook, recipes, work):
        return f"It is another writer's: {work.intent.by.name} ran it elsewhere."
    if data.get("may_call_a_model"):
        return "It used the network, so it may call a model again."
    if paths := rewritten(work):
        return f"It changes its own input, {and_more(sorted(paths), 3)}."
    if any("was a pipe" in gap for gap in data.get("gaps", ())):
        return "It read from a pipe, which will now be empty."
    return ""
