"""An update: a review of the stale work beneath the claims, and then a job that does that work again."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field, PrivateAttr

from carnet.base.errors import CarnetError
from carnet.base.model import Model
from carnet.base.progress import Progress, Watcher, unwatched
from carnet.base.wording import and_more, clipped, counted
from carnet.core.description import Description, Section, Shown, warnings
from carnet.core.entries import Refs
from carnet.core.features import provided
from carnet.core.items import Displayed, Surroundings, expect, title_of
from carnet.core.jobs import Cancelled, Job, JobItem, Result, State
from carnet.core.kinds import kind_named
from carnet.core.notebook import Notebook, Study
from carnet.core.operations import operation
from carnet.core.out_of_date import out_of_date, still_to_do
from carnet.core.reviews import Action, Approval, Preview, Review, approve_now, prepare
from carnet.core.shared.checking import colleagues_lack
from carnet.core.standing import Standing, fully_checked
from carnet.features.status.status import settling
from carnet.features.update import backups
from carnet.features.update.plan import Task, UpdatePlan, after_results, plan_for, updaters
from carnet.features.update.recipes import Invocation, Recipes
from carnet.features.update.stale_claims import StaleClaim, first_steps, marked_claims, stamps_of, unchecked_claims
from carnet.store.record import Id, Record
from carnet.views.blocks import Cell, Note, Scalar, Table
from carnet.views.labels import Tone, label
from carnet.views.plots import Block

Ids = Annotated[Refs, Field(description="Claims, steps or other jobs. By default, every claim that needs review.")]
_TONES: dict[str, Tone] = {"completed": "good", "failed": "bad", "skipped": "plain", "planned": "accent"}
_IN_PLACE = (
    "The commands run in the project itself, with your permissions and this process's environment variables. "
    "Each output is set aside until its step succeeds."
)


class UpdateStep(Model):
    id: str = Field(description="The step, or the other job, that was out of date.")
    title: str = ""
    command: list[str] = Field(default_factory=list, description="Empty for a cell, an export and a job.")
    state: Literal["planned", "completed", "failed", "skipped"]
    why: str
    is_held: bool = Field(False, description="It is still out of date, and `why` says what to do.")
    runs_if_named: bool = False
    new: str | None = Field(None, description="The step, or the result card, that the update recorded.")

    @property
    def what(self) -> str:
        return shlex.join(self.command) or self.title


class Report(Displayed, Model):
    """What an update would do or, where there was nothing that it could run, what is left to a person."""

    steps: list[UpdateStep]
    claims: list[StaleClaim] = Field(description="Those that need review.")
    cleared: list[str] = Field(default_factory=list)
    notices: list[str] = Field(default_factory=list)
    not_checked: list[str] = Field(default_factory=list, description="The claims that cannot be fully checked here.")

    @property
    def caveat(self) -> str:
        """Why it cannot say that all is up to date, although it found nothing to do."""
        claims = counted(len(self.not_checked), "claim")
        return f"{claims} cannot be fully checked here. `carnet status` says why." if self.not_checked else ""

    @property
    def planned(self) -> list[UpdateStep]:
        return [step for step in self.steps if step.state == "planned"]

    def described(self) -> Description:
        return Description("update", "Update", [Section("", blocks_of(self))])


class Update(JobItem):
    approval: Approval
    steps: list[UpdateStep] = Field(default_factory=list)
    claims: list[StaleClaim] = Field(default_factory=list, description="Those that still needed review when it ended.")
    cleared: list[str] = Field(default_factory=list, description="The claims that no longer did.")
    notices: list[str] = Field(default_factory=list, description="Where replaced files are, and what git lacks.")

    @classmethod
    def stored_fields(cls, record: Record, around: Surroundings) -> dict[str, Any]:
        """Titles and commands are read from their own records, so that a redaction has no copy to chase."""
        fields = super().stored_fields(record, around)
        listed = {name: fields.get(name, ()) for name in ("steps", "claims")}
        records = around.notebook.store.index.records([one["id"] for some in listed.values() for one in some])
        for name, some in listed.items():
            fields[name] = [one | _names(records[one["id"]]) for one in some if one["id"] in records]
        return fields

    def shown(self) -> dict[str, Shown]:
        claims = f"Cleared: {len(self.cleared):,}. Left to review: {len(self.claims):,}." * bool(self.ended_at)
        steps = Section("", [table_of(self.steps)])
        return {"steps": steps, "notices": warnings(self.notices), "claims": claims, "cleared": ""}


def blocks_of(done: Report | Update) -> list[Block]:
    cleared = f"{counted(len(done.cleared), 'claim')} cleared: the evidence came out the same."
    claims = Table.of({"Needs review": one.id[:8], "Kind": one.kind, "Title": one.title} for one in done.claims)
    caveat = done.caveat if isinstance(done, Report) else ""
    calm = Note(text=f"Nothing is known to be out of date. {caveat}" if caveat else "All is up to date.")
    return [
        *([table_of(done.steps)] if done.steps else []),
        *(Note(text=notice, warns=True) for notice in done.notices),
        *([Note(text=cleared)] if done.cleared else []),
        *([claims] if done.claims else [] if done.steps else [calm]),
    ]


def table_of(steps: Sequence[UpdateStep]) -> Table:
    return Table.of(
        {
            "Step": (one.new or one.id)[:8],
            "Work": one.what,
            "State": Cell(text=label(one.state), tone=_TONES[one.state]),
            "Why": one.why,
        }
        for one in steps
    )


def _names(record: Record) -> dict[str, Any]:
    return {"title": title_of(record), "kind": record.kind, "command": record.data.get("command", [])}


class _Survey:
    """A plan, as it is shown."""

    def __init__(self, notebook: Notebook, ids: Sequence[str], watch: Watcher) -> None:
        with fully_checked(notebook, watch) as standing:
            self.plan = plan_for(standing, ids)
            steps, claims = {step.id: step for step in _steps(notebook, self.plan)}, marked_claims(standing, ids)
            self.left = {job.id: job for job in _jobs_left(standing, ids, self.plan.marked) if job.id not in steps}
            self.report = Report(
                steps=[*steps.values(), *self.left.values()],
                claims=claims,
                notices=first_steps(standing, claims),
                not_checked=unchecked_claims(standing, ids),
            )


def _jobs_left(standing: Standing, ids: Sequence[str], marked: Sequence[str]) -> Iterator[UpdateStep]:
    """The jobs that are out of date, each with what settles it, as `status` says that."""
    owners = dict.fromkeys(standing.head(node.id).parent or node.id for node in standing.beneath([*ids, *marked]))
    found = out_of_date(standing, owners) | ({} if ids else still_to_do(standing, None))
    for id, job in standing.index.records(found).items():
        reason, action, is_redone = settling(standing, id, found[id])
        why = f"{reason.path} {reason.cause}. {action}" if reason.path else action
        yield UpdateStep(id=id, title=title_of(job), state="skipped", why=why, is_held=True, runs_if_named=is_redone)


def _steps(notebook: Notebook, plan: UpdatePlan) -> Iterator[UpdateStep]:
    def step(record: Record, why: str, held: str, **more: bool) -> UpdateStep:
        state = "skipped" if held else "planned"
        fields = {"id": record.id, "state": state, "why": held or why, "is_held": bool(held)}
        return UpdateStep.model_validate(fields | more | _names(record))

    def steps_of(tasks: Iterable[Task]) -> Iterator[UpdateStep]:
        return (step(one.work.intent, one.why, one.held, runs_if_named=bool(one.held and one.caution)) for one in tasks)

    late = after_results(plan.tasks)
    yield from steps_of(task for task in plan.tasks if task not in late)
    for job in map(notebook.record, plan.jobs):
        if found := updaters(job.kind)[0](notebook, job.id):
            yield step(job, found.why, found.obstacle)
    yield from steps_of(late)


class UpdateAction(Action):
    ids: list[Id]
    _survey: _Survey | None = PrivateAttr(None)

    def survey(self, notebook: Notebook, watch: Watcher) -> _Survey:
        """Made once for each action, so that what is carried out is what was just previewed."""
        if not self._survey:
            backups.recover(notebook)
            self._survey = _Survey(notebook, self.ids, watch)
        return self._survey

    def is_moot(self, study: Study) -> bool:
        return not _Survey(study.notebook, self.ids, unwatched).report.planned

    def preview(self, study: Study, watch: Watcher) -> Preview:
        from carnet.features.update.running import paths_written

        notebook, survey = study.notebook, self.survey(study.notebook, watch)
        recipes, tasks = survey.plan.recipes, [task for task in survey.plan.tasks if not task.held]
        paths = paths_written(notebook, [run for task in tasks for run in recipes.runs_of(task.invocation)])
        risks = {task.work.id: f"Step {task.work.id[:8]} was named. {task.caution}" for task in tasks if task.caution}
        if edited := list(filter(recipes.is_edited, paths)):
            risks["edited"] = f"Edited by hand: {and_more(edited)}. If a step replaces one, your version is kept."
        folders = {task.work.id: task.invocation.folder for task in tasks if task.invocation.folder != "."}
        rows: Iterable[dict[str, Scalar | Cell]] = (
            {"Step": one.id[:8], "Run": one.what, "In": folders.get(one.id), "Why": one.why}
            for one in survey.report.planned
        )
        held = Table.of({"Step": s.id[:8], "Not run": s.what, "Why": s.why} for s in survey.report.steps if s.is_held)
        return Preview(
            title=f"Bring {counted(len(survey.report.planned), 'step')} up to date",
            verb="Update",
            blocks=[Table.of(rows), *[held] * bool(held.rows), *[Note(text=_IN_PLACE)] * bool(tasks)],
            acknowledgements=risks,
            basis={"the changed files": stamps_of(notebook, [path for task in tasks for path in task.moved])},
        )

    def carry_out(self, study: Study, preview: Preview, approval: Approval, watch: Watcher) -> Job[Update]:
        survey = self.survey(study.notebook, watch)
        data = {"approval": approval.model_dump(mode="json"), "steps": _stored(survey.report.steps)}
        intent = study.compose("update", title=preview.title, data=data)
        return Job(study, intent, Update, lambda job: _Updating(job, self.ids, survey).work())


class _Updating:
    def __init__(self, job: Job[Update], ids: list[str], survey: _Survey) -> None:
        self._job, self._ids, self._plan = job, ids, survey.plan
        self._notebook, self._left = job.study.notebook, survey.left
        self._steps = {step.id: step for step in survey.report.steps}
        self._stopped: dict[Invocation, str] = {}
        """Each command that failed or waits on one that did, with the step that failed."""
        self._not_run = {task.invocation: task.work.id for task in self._plan.tasks if task.held}
        """Likewise for those that are left out."""
        self._written: set[str] = set()
        self._notices: list[str] = []
        job.salvage = partial(self._result, claims={})

    def work(self) -> Result:
        tasks = {task.work.id: task for task in self._plan.tasks}
        planned = [step for step in self._steps.values() if step.state == "planned"]
        with backups.alone(self._notebook):
            for done, step in enumerate(planned):
                self._job.tell(Progress(clipped(step.what, 60), done, len(planned)))
                try:
                    self._run(tasks[step.id]) if step.id in tasks else self._redo(step.id)
                except CarnetError as error:
                    self._end(step.id, "failed", str(error))
                if step.id in tasks and self._steps[step.id].state == "failed":
                    self._stopped[tasks[step.id].invocation] = step.id
        with fully_checked(self._notebook) as standing:
            claims = marked_claims(standing, self._ids)
            left = [{"id": claim.id} for claim in claims]
            self._notices += first_steps(standing, claims)
            self._steps = {id: step for id, step in self._steps.items() if id not in self._left}
            jobs = _jobs_left(standing, self._ids, [claim.id for claim in claims])
            self._steps |= {job.id: job for job in jobs if job.id not in self._steps}
            marked = {id: kind_named(standing.head(id).kind) for id in self._plan.marked}
            # A value or a manuscript takes the new evidence, so its mark goes even if that differs.
            fixed = (id for id, kind in marked.items() if not (kind.follows or kind.settled_by))
            cleared = [id for id in fixed if not standing.needs_review(id)]
        self._notices += colleagues_lack(self._notebook)
        has_failed = any(step.state == "failed" for step in self._steps.values())
        return self._result("failed" if has_failed else "completed", {"claims": left, "cleared": cleared})

    def _run(self, task: Task) -> None:
        from carnet.features.update.running import is_due, outputs_of, paths_written, retain_cited, run_again

        id = task.work.id
        if failed := next(filter(None, map(self._stopped.get, task.after)), None):
            self._stopped[task.invocation] = failed
            return self._end(id, "skipped", f"Step {failed[:8]}, which comes before it, failed.", is_held=True)
        with fully_checked(self._notebook) as standing:
            recipes = Recipes(standing)
            if not is_due(self._notebook, task, recipes, self._written):
                if left := next(filter(None, map(self._not_run.get, task.after)), None):
                    self._not_run[task.invocation] = left
                    return self._end(
                        id, "skipped", f"Step {left[:8]}, which comes before it, was not run.", is_held=True
                    )
                return self._end(id, "skipped", "Its inputs came out the same.")
            paths = paths_written(self._notebook, self._plan.recipes.runs_of(task.invocation))
            outputs = outputs_of(self._notebook, task, paths, recipes)
            retain_cited(standing, outputs)
        step, kept = run_again(task, outputs, self._job)
        self._notices += map(str, kept)
        if step.state == "completed":
            self._written.update(output.path for output in step.outputs)
            return self._end(
                id,
                "completed",
                task.why if task.moved or task.missing or task.edited else "Its inputs changed",
                step.id,
            )
        ending = step.error or f"It ended with {step.signal or f'status {step.exit_code}'}."
        self._end(id, "failed", f"{ending} Its outputs are as they were.", step.id)
        if step.state == "cancelled" or step.signal in ("SIGTERM", "SIGHUP"):
            raise Cancelled
        return None

    def _redo(self, id: str) -> None:
        redo = updaters(self._notebook.record(id).kind)[1]
        self._end(id, "completed", self._steps[id].why, redo(self._notebook, id, self._job.tell).id)

    def _end(self, id: str, state: str, why: str, new: str | None = None, *, is_held: bool = False) -> None:
        self._steps[id] = self._steps[id].model_copy(
            update={"state": state, "why": why, "new": new, "is_held": is_held}
        )

    def _result(self, state: State, claims: dict[str, Any]) -> Result:
        for id in [step.id for step in self._steps.values() if step.state == "planned"]:
            self._end(id, "skipped", "The update was stopped first.", is_held=True)
        return Result(
            state, {"data": {"steps": _stored(list(self._steps.values())), "notices": self._notices} | claims}
        )


def _stored(steps: list[UpdateStep]) -> list[dict[str, Any]]:
    return [step.model_dump(exclude={"title", "command"}, exclude_defaults=True) for step in steps]


def _action(notebook: Notebook, ids: Sequence[str]) -> UpdateAction:
    return UpdateAction(ids=sorted({record.id for record in notebook.records(list(ids)).values()}))


@operation("GET", "/update")
def plan_update(notebook: Notebook, ids: Ids = (), *, watch: Watcher = unwatched) -> Report:
    """What an update would run, what it would leave out and why, and the claims that need review."""
    return _Survey(notebook, _action(notebook, ids).ids, watch).report


@operation("POST", "/update")
def prepare_update(notebook: Notebook, ids: Ids = (), *, watch: Watcher = unwatched) -> Review | Report:
    """Show the stale steps that claims rest on. Nothing runs until a person approves. With none to run, say so."""
    action = _action(notebook, ids)
    report = action.survey(notebook, watch).report
    if repeated := _repeated(notebook, action.ids, report, watch):
        return repeated
    if not report.planned:
        return report.model_copy(update={"notices": [*report.notices, *colleagues_lack(notebook)]})
    return prepare(notebook.study(notebook.record(report.planned[0].id).study), action, watch)


def _repeated(notebook: Notebook, ids: Sequence[str], report: Report, watch: Watcher) -> Review | None:
    """A job with a review of its own, such as a stress test, is prepared again if it is named and all that is left."""
    named = {record.parent or record.id for record in notebook.records(list(ids)).values()}
    for job in (step.id for step in report.steps if step.runs_if_named and step.id in named and not report.steps[1:]):
        for prepare_again in provided(f"repeat_of_{notebook.record(job).kind}"):
            review: Review = prepare_again(notebook, job, watch)
            return review
    return None


def update(
    notebook: Notebook, ids: str | Sequence[str] = (), *, yes: bool = False, watch: Watcher = unwatched
) -> JobItem | Review | Report:
    """With `yes`, approve the preview and run the stale steps. Without, leave the preview waiting and return it."""
    found = prepare_update(notebook, ids, watch=watch)
    return expect(JobItem, approve_now(notebook, found, watch=watch)) if yes and isinstance(found, Review) else found
