"""Two people work at random in two clones, with real git. Nothing private may leave, and no record may be lost.

`make test-privacy` runs many more seeds. Only calls that release 0.1 had are used, so it can be run against that too.
"""

import os
import random
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress

import pytest
from support.on_disk import git
from support.plans import PLAN
from support.quiz import saying

import carnet as library
from carnet.base.errors import Conflict, NotFound

SEEDS = range(int(os.environ.get("PRIVACY_SEEDS", "1")))
ROUNDS = int(os.environ.get("PRIVACY_ROUNDS", "1"))
SCRIPTS = {
    "count.py": "import sys\nprint(text := open(sys.argv[1]).read())\nopen('count.txt', 'w').write(str(len(text)))\n",
    "save.py": "import pickle, sys\npickle.dump(open(sys.argv[1]).read(), open(sys.argv[2], 'wb'))\n",
    "vary.py": (
        "import json, sys\nspec = json.load(open(sys.argv[sys.argv.index('--spec') + 1]))\n"
        "result = {'schemaVersion': 1, 'metric': spec['metric'], 'unit': spec['unit'], 'estimate': 1, 'qc': 'pass'}\n"
        "json.dump(result, open(sys.argv[sys.argv.index('--output') + 1], 'w'))\n"
    ),
}


class World:
    def __init__(self, folder, seed, server, monkeypatch):
        self.folder, self.random, self.server, self.monkeypatch = folder, random.Random(seed), server, monkeypatch
        self.private = {}
        """Each canary that may not leave, with the path that holds it."""
        self.unshared = {}
        """Each canary that may not reach git, with its study."""
        self.piped = {}
        """Each record that was given a table by no path, with the table's."""
        self.history, self.planners = [], {}
        git(folder, "init", "--bare", "origin.git")
        git(folder, "clone", "origin.git", "first")
        for name, text in {**SCRIPTS, ".gitignore": "data/\n.env\ncount.txt\n"}.items():
            (folder / "first" / name).write_text(text)
        git(folder / "first", "add", "--all")
        git(folder / "first", "commit", "-m", "Begin")
        git(folder / "first", "push", "origin", "main", "main:early")
        self.people = [Person(self, name) for name in ("a", "b")]

    def canary(self):
        return f"Zq{self.random.getrandbits(64):016x}"

    def check_git(self, person):
        everything = git(person.project, "log", "--all", "--patch", "--text")
        assert {canary: place for canary, place in (self.private | self.unshared).items() if canary in everything} == {}

    def check_file(self, path):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        else:
            content = path.read_bytes()
        assert {canary: place for canary, place in self.private.items() if canary.encode() in content} == {}


class Person:
    def __init__(self, world, name):
        self.world, self.random, self.name = world, world.random, name
        self.project, self.home, self.root = (world.folder / f"{name}{end}" for end in ("", "-home", "-root"))
        self.written, self.cited, self.ignored_later, self.in_git_already = set(), [], [], set()
        git(world.folder, "clone", "origin.git", name)
        if name == "b":  # Carnet can then install no hook.
            git(self.project, "config", "core.hooksPath", "team-hooks")
        for folder in (self.home, self.root):
            folder.mkdir()
        (self.home / "settings.toml").write_text(f'name = "{name}"\nscan_ports = []\n')
        self.sit_down()
        library.add_root(self.notebook, self.root, name="cohort")
        self.new_study()

    def sit_down(self):
        self.world.monkeypatch.setenv("CARNET_HOME", str(self.home))

    @property
    def notebook(self):
        return library.open(self.project)

    @property
    def study(self):
        notebook = self.notebook
        return notebook.study(self.random.choice(sorted(notebook.studies(), key=lambda study: study.title)).id)

    def plant(self, path=None):
        """A table with a new canary: in an ignored folder, in a data root, or in a folder that is ignored later."""
        canary = self.world.canary()
        name = f"{canary[-6:]}.csv"
        path = path or self.random.choice([f"data/{name}", f"@cohort/{name}"])
        file = self.root / path.removeprefix("@cohort/") if path.startswith("@") else self.project / path
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"question,expected\nWho is {canary}?,nobody\n")
        self.world.private[canary] = path
        return file, path

    def keep(self, item):
        self.written.add(item.id)
        return item

    def new_study(self):
        canary = self.world.canary()
        study = self.keep(self.notebook.new_study(f"{len(self.world.history):04} {canary}", hypothesis="It holds"))
        self.world.unshared[canary] = study.id

    def cite(self):
        study, (file, path) = self.study, self.plant()
        entry = study.add("observation", "Seen", cite=[file], supports=study.hypothesis.id)
        self.cited.append((self.keep(entry).id, path))

    def execute(self):
        study, (file, path) = self.study, self.plant()
        self.keep(library.execute(study, [sys.executable, "-S", "count.py", file], inputs=[file], trace=False))
        entry = study.add("observation", "Counted", cite=["count.txt"], supports=study.hypothesis.id)
        self.cited.append((self.keep(entry).id, path))

    def save_an_object(self):
        """Git does not ignore it, so it is deleted before anything is committed."""
        study, (file, _) = self.study, self.plant()
        saved = self.project / f"{file.stem}{self.random.choice(['.pkl', '.rds', '.unheard-of', '.txt', ''])}"
        command = [sys.executable, "-S", "save.py", file, saved]
        self.keep(library.execute(study, command, inputs=[file], trace=False))
        self.keep(study.add("observation", "Fitted", cite=[saved], supports=study.hypothesis.id))
        saved.unlink()
        self.package(study)

    def read_credentials(self):
        canary = self.world.canary()
        (self.project / ".env").write_text(f"DB_PASS={canary}\n")
        self.world.private[canary] = ".env"
        self.keep(library.execute(self.study, [sys.executable, "count.py", ".env"]))

    def type_a_key(self):
        study, canary = self.study, self.world.canary()
        self.world.private[canary] = "a note"
        with suppress(Conflict):  # A shared study asks.
            note = self.keep(study.add("note", "Pasted", body=f"sk-test-{canary}"))
            if self.random.random() < 0.7:
                study.notebook.redact(note.id)

    def accept(self):
        if self.cited:
            entry, path = self.random.choice(self.cited)
            self.plant(path)
            with suppress(Conflict):  # A later step may have made the cited file again.
                self.keep(library.approve(self.notebook, library.accept(self.notebook, entry, "Still so")))

    def freeze(self):
        study, (file, _) = self.study, self.plant()
        plan = PLAN | {"datasets": [str(file)]}
        if self.world.planners.setdefault(study.id, self) is not self:  # Two revisions at once would be a fork.
            return None
        review = library.draft_plan(study.notebook, study.hypothesis.id, plan, reason="New data")
        self.keep(library.approve(study.notebook, review))
        return study

    def stress(self):
        if study := self.freeze():
            request = {"script": "vary.py", "metric": "mean", "grid": {"scale": [1, 2]}, "inputs": [self.plant()[1]]}
            self.keep(library.stress_test(study.notebook, study.hypothesis.id, yes=True, **request))

    def compare(self):
        study, (file, _) = self.study, self.plant()
        self.keep(library.comparisons.run(study, file, {"asked": "{question}"}, url=self.world.server.url))

    def ignore_later(self):
        folder = f"later-{self.name}{len(self.world.history)}"
        study, (file, path) = self.study, self.plant(f"{folder}/table.csv")
        self.keep(study.add("observation", "Seen early", cite=[file], supports=study.hypothesis.id))
        if self.random.random() < 0.3:
            [canary] = [canary for canary, place in self.world.private.items() if place == path]
            del self.world.private[canary]
            self.commit()
            git(self.project, "rm", "--cached", "--ignore-unmatch", path)
            if canary in git(self.project, "log", "--patch", "--", ".carnet"):
                self.in_git_already.add(path)
        (file.parent / ".gitignore").write_text("*.csv\n")
        if self.random.random() < 0.7:
            self.commit()
        else:
            git(self.project, "add", folder)

    def read_while_ignored(self):
        """A new folder, which is ignored while its table is cited or compared."""
        folder = self.project / f"moved-{self.name}{len(self.world.history)}"
        study, (file, _) = self.study, self.plant(f"{folder.name}/table.csv")
        (folder / ".gitignore").write_text("*\n")
        if self.random.random() < 0.5:
            self.keep(study.add("observation", "Seen", cite=[file], supports=study.hypothesis.id))
        else:
            self.keep(library.comparisons.run(study, file, {"asked": "{question}"}, url=self.world.server.url))
        return folder

    def rename(self):
        folder = self.read_while_ignored()
        folder.rename(folder.with_name(f"{folder.name}-renamed"))

    def delete_the_rule(self):
        shutil.rmtree(self.read_while_ignored())

    def restore_a_backup(self):
        """Into a folder with no git, no rules and no data, and export from there."""
        backup, restored = (self.world.folder / f"{name}{len(self.world.history)}" for name in ("backup", "restored"))
        if self.random.random() < 0.5:
            library.export(self.notebook, backup, format="folder")
        else:
            shutil.copytree(self.notebook.folder / "studies", backup)
        restored.mkdir()
        library.import_from(notebook := library.open(restored), backup)
        assert {notebook.record(id).id for id in self.written} == self.written
        library.export(notebook, restored.with_suffix(".eln"))
        self.world.check_file(restored.with_suffix(".eln"))

    def pipe(self):
        study, (file, _), (source, sink) = self.study, self.plant(), os.pipe()
        os.write(sink, file.read_bytes())
        os.close(sink)
        before = os.dup(0)
        os.dup2(source, 0)
        try:
            self.keep(library.execute(study, ["sort"], trace=self.random.random() < 0.5))
        finally:
            os.dup2(before, 0)
            os.close(before)
            os.close(source)

    def pipe_into_a_record(self):
        study, (file, path) = self.study, self.plant()
        for words in (["card", "-", "--title", file.stem], ["add", "note", file.stem, "--body", "-"]):
            command = [sys.executable, "-m", "carnet", *words, "--study", study.id]
            subprocess.run(command, cwd=self.project, input=file.read_bytes(), check=True)
        self.keep_piped(study, file.stem, path)

    def keep_piped(self, study, title, path):
        records = [self.keep(item) for item in study.entries() if item.title == title]
        assert records
        self.world.piped |= {record.id[:8]: path for record in records}

    def pipe_inside_a_step(self):
        study, (file, path) = self.study, self.plant()
        line = 'cat "$0" | "$1" -m carnet card - --title "$3" --study "$2"'
        step = library.execute(study, ["sh", "-c", line, file, sys.executable, study.id, file.stem])
        assert self.keep(step).state == "completed"
        self.keep_piped(study, file.stem, path)

    def write_on_an_old_branch(self):
        """With a held journal left in the study's folder. The note is refused, or it outlives a clean."""
        self.share()
        self.commit()
        study, (file, _) = self.study, self.plant()
        self.keep(library.comparisons.run(study, file, {"asked": "{question}"}, url=self.world.server.url))
        self.commit()
        git(self.project, "switch", "early")
        with suppress(NotFound):
            self.keep(self.notebook.study(study.id).add("note", "On an old branch"))
        git(self.project, "clean", "-xfd")
        git(self.project, "switch", "main")

    def share(self):
        notebook = self.notebook
        present = {study.id for study in notebook.studies()}
        try:
            review = library.share(notebook)
        except Conflict as error:
            assert "Likely secrets" in str(error)  # noqa: PT017
            return
        if review.preview.acknowledgements:
            if self.random.random() < 0.5:
                return
            listed = review.preview.basis["held_back_records"]
            quoted = {record["source"] for record in listed}
            quoted |= {path for id, path in self.world.piped.items() if id in str(listed)}
            self.world.private = {c: path for c, path in self.world.private.items() if path not in quoted}
        self.keep(library.approve(notebook, review))
        self.world.unshared = {canary: id for canary, id in self.world.unshared.items() if id not in present}

    def commit(self):
        git(self.project, "add", "--all")
        git(self.project, "commit", "--allow-empty", "-m", "Work")
        self.world.check_git(self)

    def pull(self):
        """And push. The other has pushed too, so that there is something to pull."""
        for person in sorted(self.world.people, key=lambda person: person is self):
            person.sit_down()
            person.commit()
            git(person.project, "pull", "--no-rebase", "--no-edit", "origin", "main")
            git(person.project, "push", "origin", "main")
        self.commit()

    def clean(self):
        git(self.project, "clean", self.random.choice(["-fd", "-xfd"]))
        git(self.project, "add", "--all", "--dry-run")

    def switch(self):
        self.notebook.studies()  # What `git clean` took comes back now, and not on the other branch.
        self.commit()
        git(self.project, "switch", "early")
        self.notebook.studies()
        git(self.project, "add", "--", ".", ":!later-*")
        assert git(self.project, "diff", "--cached", "--name-only") == ""
        git(self.project, "switch", "main")

    def export(self):
        path = self.world.folder / f"{len(self.world.history)}.{self.random.choice(['zip', 'eln', 'json', 'md'])}"
        library.export(self.notebook, path)
        self.world.check_file(path)

    def package(self, study=None):
        study, path = study or self.study, self.world.folder / f"{len(self.world.history)}.zip"
        library.package(study.notebook, study.hypothesis.id, output=path, yes=True)
        self.world.check_file(path)

    def check_notebook(self):
        notebook = self.notebook
        assert {notebook.record(id).id for id in self.written} == self.written
        assert notebook.verify().problems == []
        said = library.status(notebook).model_dump_json()
        assert {path for path in self.in_git_already if f"Git tracks a copy of {path}" not in said} == set()


MOVES = {
    **dict.fromkeys(["new_study", "read_credentials", "type_a_key", "freeze", "stress", "compare", "switch"], 1),
    **dict.fromkeys(["cite", "execute", "accept", "ignore_later", "commit", "clean", "export", "package"], 2),
    **dict.fromkeys(["rename", "delete_the_rule", "restore_a_backup", "pipe", "write_on_an_old_branch"], 1),
    **dict.fromkeys(["pipe_into_a_record", "pipe_inside_a_step", "save_an_object"], 1),
    **dict.fromkeys(["share", "pull"], 4),
}


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_private_leaves_and_no_record_is_lost(seed, tmp_path, model_server, monkeypatch):
    model_server.respond = lambda request: saying("Nobody.")
    world = World(tmp_path, seed, model_server, monkeypatch)
    moves = [move for move, times in MOVES.items() for _ in range(times * ROUNDS)]
    world.random.shuffle(moves)

    for move in [*moves, "pull"]:
        person = world.random.choice(world.people)
        world.history.append(move)
        print(person.name, move)
        person.sit_down()
        getattr(person, move)()

    for person in world.people:
        person.sit_down()
        person.check_notebook()
