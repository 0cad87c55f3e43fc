"""Whatever is written, merged or damaged, an index that was caught up equals one that is made afresh."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from faults.running import long_run, scaled
from faults.works import WORKS
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from support.on_disk import edit_lines, journal_of, titles

import carnet as library
from carnet.base.errors import BadInput

WORDS = ["rollback", "雪", "gpt-4"]
QUERIES = [*WORDS, "rollback gpt-4"]
picks = st.integers(0, 1000)


def pick(things, number):
    return things[number % len(things)]


def everything(notebook):
    """All that the index can be asked."""
    index = notebook.refreshed()
    return {
        "items": notebook.entries(archived=True),
        "views": [titles(notebook), titles(notebook, pinned=True), titles(notebook, tag=WORDS[0])],
        "hits": [sorted(hit.id for hit in notebook.search(word, limit=1000)) for word in QUERIES],
        "labels": [index.labels(facet) for facet in ("kind", "tag")],
        "citations": index.citing(),
        "problems": index.problems(),
    }


class TwoClones(RuleBasedStateMachine):
    """Two copies of a notebook that stay open while they are written, merged and damaged."""

    compared = 0

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        (self.folder / "a").mkdir()
        first = library.open(self.folder / "a").new_study("Shared", hypothesis="It holds")
        self.studies = [first, self.copy_of(first, "b").study(first.id)]

    def teardown(self):
        shutil.rmtree(self.folder)

    def copy_of(self, study, name):
        shutil.rmtree(self.folder / name, ignore_errors=True)
        shutil.copytree(study.notebook.folder / "studies", self.folder / name / ".carnet" / "studies")
        return library.open(self.folder / name)

    def an_item(self, side, number):
        entries = [item for item in self.studies[side].entries(archived=True) if item.kind != "run"]
        return pick(entries or [self.studies[side].add("note", "Afresh")], number).id

    @rule(
        side=st.booleans(), word=st.sampled_from(WORDS), number=picks, rel=st.sampled_from(["supports", "supersedes"])
    )
    def add(self, side, word, number, rel):
        with suppress(BadInput):  # Not every kind takes such a link.
            self.studies[side].add("hypothesis", word, tags=[word], **{rel: self.an_item(side, number)})

    @rule(side=st.booleans(), word=st.sampled_from(WORDS))
    def cite(self, side, word):
        self.studies[side].append(self.studies[side].compose("note", title="Citing", citations=[{"path": word}]))

    @rule(side=st.booleans(), mark=st.sampled_from(["pin", "unpin", "archive", "restore"]), number=picks)
    def mark(self, side, mark, number):
        getattr(library, mark)(self.studies[side].notebook, self.an_item(side, number))

    @rule(side=st.booleans(), prompt=st.sampled_from(WORDS), answer=st.sampled_from(WORDS), redacted=st.booleans())
    def run(self, side, prompt, answer, redacted):
        study = self.studies[side]
        [run] = study.append(study.compose("run", title=prompt, body=prompt))
        study.append(study.compose("outcome", links=[{"rel": "of", "to": run.id}], outcome="completed", body=answer))
        if redacted:
            study.notebook.redact(run.id)

    @rule(side=st.booleans(), name=st.sampled_from(["0.jsonl", "z.jsonl"]))
    def lose_a_copy(self, side, name):
        journal_of(self.studies[side]).with_name(name).unlink(missing_ok=True)

    @rule(side=st.booleans(), number=picks)
    def redact(self, side, number):
        self.studies[side].notebook.redact(self.an_item(side, number))

    @rule(side=st.booleans(), number=picks, word=st.sampled_from(WORDS))
    def reuse_an_id(self, side, number, word):
        self.studies[side].append(self.studies[side].compose("note", id=self.an_item(side, number), title=word))

    @rule(side=st.booleans(), name=st.sampled_from(["0.jsonl", "z.jsonl"]))
    def sync_as_a_copy(self, side, name):
        shutil.copy(journal_of(self.studies[not side]), journal_of(self.studies[side]).with_name(name))

    @rule(side=st.booleans())
    def merge_by_union(self, side):
        theirs = journal_of(self.studies[not side]).read_bytes().splitlines(keepends=True)
        edit_lines(journal_of(self.studies[side]), lambda ours: dict.fromkeys(ours + theirs))

    @rule(side=st.booleans(), size=st.integers(1, 600))
    def tear(self, side, size):
        journal = journal_of(self.studies[side])
        journal.write_bytes(journal.read_bytes()[:-size])

    @rule(side=st.booleans(), number=picks)
    def corrupt_and_then_write(self, side, number):
        journal = journal_of(self.studies[side])
        data = bytearray(journal.read_bytes() or b" ")
        data[len(data) * number // 1001] ^= 1
        journal.write_bytes(data)
        self.studies[side].add("note", "After the damage")

    @rule(side=st.booleans(), word=st.sampled_from(["slope", "rate"]), number=picks)
    def name_a_value(self, side, word, number):
        study = self.studies[side]
        with suppress(library.CarnetError):
            library.paper.value(study, word, library.save_result(study, word, estimate=number).id)

    @rule(side=st.booleans(), work=st.sampled_from(["labelling", "direction"]))
    def import_a_log_and_work_on_it(self, side, work):
        with suppress(library.CarnetError):  # An earlier comparison may be damaged.
            WORKS["log_import"](self.studies[side], None)
            WORKS[work](self.studies[side], None)

    @invariant()
    def each_index_equals_a_fresh_replay(self):
        for study in self.studies:
            assert everything(study.notebook) == everything(self.copy_of(study, "fresh"))
            TwoClones.compared += 1


@pytest.mark.parametrize(("examples", "steps"), [(6, 15), long_run(scaled(100), 25)])
@pytest.mark.fault_run
def test_an_index_that_was_caught_up_equals_a_fresh_replay(examples, steps):
    chosen = settings(max_examples=examples, stateful_step_count=steps, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(TwoClones, settings=chosen)
    print(f"\n{TwoClones.compared:,} indexes compared with a replay")
