"""Every claim's mark in every view, against an oracle, as random pipelines are edited, rebuilt and accepted."""

import json
import os
import random
import shutil
import time
from dataclasses import dataclass, field

import pytest
from steps.pipelines import DRIVERS, Pipeline
from support.steps import needs_strace

import carnet
from carnet.store.selection import Selection

pytestmark = [needs_strace, pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")]


@dataclass
class Claim:
    id: str
    path: str
    cited: object
    surely_accepted: set = field(default_factory=set)
    perhaps_accepted: set = field(default_factory=set)


class Trial:
    def __init__(self, seed, study, client, scratch):
        self.random, self.study, self.client, self.scratch = random.Random(seed), study, client, scratch
        self.notebook, self.claims, self.history = study.notebook, [], []
        self.pipeline = Pipeline(self.random, self.notebook.project, scratch, DRIVERS[seed % len(DRIVERS)])
        self.run(everything=True)
        for path in [*self.pipeline.outputs, "out"]:
            self.claim(path)

    def run(self, *, everything=False):
        pipeline = self.pipeline
        rules = pipeline.rules if everything else [self.random.choice(pipeline.rules)]
        commands = {
            "steps": [["sh", "-c", rule.line] for rule in rules],
            "script": [[self.random.choice(["sh", "bash"]), "run.sh"]],
            "make": [["make", "-j3", *(["-B"] if everything else rules[0].outputs)]],
        }
        for command in commands[pipeline.driver]:
            step = carnet.execute(self.study, command)
            assert (step.state, step.gaps) == ("completed", []), step.output
            pipeline.ran(step.output)
        time.sleep(0.01)  # The file system's clock moves in ticks, and make goes by it.
        return commands[pipeline.driver]

    def rebuild(self):
        return self.run(everything=True)

    def claim(self, path=None):
        path = path or self.random.choice([*self.pipeline.outputs, "out"])
        entry = self.study.add("observation", f"Finding about {path}", cite=path, supports=self.study.hypothesis.id)
        self.claims.append(Claim(entry.id, path, self.pipeline.now(path)))
        return path

    def edit(self):
        name = self.random.choice(sorted(self.pipeline.raw()))
        self.pipeline.write(name, self.pipeline.now(name) + f"{name} {len(self.history) + 1}\n")
        return name

    def comment(self):
        name = self.random.choice([*sorted(self.pipeline.raw()), "pool.py", self.pipeline.script or "pool.py"])
        self.pipeline.write(name, self.pipeline.now(name) + f"# {len(self.history)}\n")
        return name

    def revert(self):
        versions = self.pipeline.versions
        name = self.random.choice([name for name in versions if versions[name][1:]] or list(versions))
        self.pipeline.write(name, self.random.choice(versions[name][:-1] or versions[name]))
        return name

    def add(self):
        name = f"raw/new{len(self.history)}{self.random.choice(['.csv', '.md'])}"
        self.pipeline.write(name, f"{name}\n")
        return name

    def accept(self):
        if marked := [claim for claim in self.claims if self.notebook.get(claim.id).needs_review]:
            claim = self.random.choice(marked)
            carnet.approve(self.notebook, carnet.accept(self.notebook, claim.id, "It still stands"))
            surely, perhaps = (self.moved(graph, claim) for graph in (self.pipeline.true, self.pipeline.seeming))
            claim.surely_accepted |= surely
            claim.perhaps_accepted |= perhaps
            return claim.path
        return None

    def update(self):
        """Afterwards no claim whose file came out the same is marked. A step that works in place has to be named."""
        before = self.steps()
        in_place = [step.id for step in before if {e.path for e in step.inputs} & {e.path for e in step.outputs}]
        carnet.update(self.notebook, [*in_place[-1:], *(claim.id for claim in self.claims)], yes=True)
        for step in self.steps()[len(before) :]:
            assert step.state == "completed", step.output
            self.pipeline.ran(step.output)
        marked = self.check()
        for claim in (claim for claim in self.claims if claim.id in marked):
            is_current = self.pipeline.now(claim.path) == claim.cited
            assert not is_current, (self.notebook.get(claim.id).reasons, self.history, self.pipeline.rules)

    def steps(self):
        ids = self.notebook.index.ids(Selection(kinds=["step"], parts=True), oldest_first=True)
        return list(map(self.notebook.get, ids))

    def moved(self, graph, claim):
        """A claim that was accepted for its file as it is now rests on what made that version."""
        now = claim.path, self.pipeline.now(claim.path)
        return self.pipeline.moved(graph, *(now if now in claim.surely_accepted else (claim.path, claim.cited)))

    def act(self):
        actions = [self.edit, self.comment, self.revert, self.add, self.run, self.run, self.rebuild, self.claim]
        action = self.random.choice([*actions, self.accept])
        self.history.append((action.__name__, action()))

    def check(self):
        marked = {claim.id for claim in carnet.status(self.notebook).needs_review}
        for claim in self.claims:
            must = self.moved(self.pipeline.true, claim) - claim.perhaps_accepted
            may = self.moved(self.pipeline.seeming, claim) - claim.surely_accepted
            story = claim.path, self.history, self.pipeline.rules
            assert claim.id in marked or not must, ("missed", must, *story)
            assert claim.id not in marked or may, ("false", self.notebook.get(claim.id).reasons, *story)
        ids = {claim.id for claim in self.claims}
        assert (self.study.hypothesis.id in marked) == bool(marked & ids)
        assert {id for id in ids if self.notebook.get(id).needs_review} == marked & ids
        assert {hit.id for hit in self.notebook.search("Finding", limit=100) if hit.needs_review} == marked & ids
        return marked

    def check_the_slower_views(self):
        marked = self.check()
        exported = carnet.export(self.study, self.scratch / "study.json", overwrite=True).path.read_text()
        standings = {one["record"]["id"]: one["standing"] for one in json.loads(exported)["records"]}
        for claim in self.claims:
            lineage = carnet.why(self.notebook, claim.path, record=claim.id)
            views = {
                "export": standings[claim.id]["needs_review"],
                "why": next(one.needs_review for one in lineage.claims if one.id == claim.id),
                "http": self.client.get(f"/api/records/{claim.id}").json()["needs_review"],
                "page": "Needs review" in self.client.get(f"/records/{claim.id}").text.partition("<main")[2],
            }
            assert views == dict.fromkeys(views, claim.id in marked), (claim.path, self.history)


def attempt(seed, actions, study, client, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    trial = Trial(seed, study, client, scratch)
    assert not trial.check()
    for _ in range(actions):
        trial.act()
        trial.check()
    trial.check_the_slower_views()
    trial.update()


@pytest.mark.parametrize("seed", range(3))
def test_no_mark_is_missed_and_none_is_false_that_system_calls_could_tell(seed, study, client, tmp_path):
    attempt(seed, 6, study, client, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3, 3 + int(os.environ.get("SEEDS", "200"))))
def test_likewise_for_many_longer_histories(seed, study, client, tmp_path):
    attempt(seed, 25, study, client, tmp_path)
