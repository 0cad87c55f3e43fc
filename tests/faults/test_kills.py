import signal
import subprocess
from collections import Counter

import pytest
from faults.killing import AT_ONCE
from faults.running import long_run, scaled, start_module
from faults.works import ACROSS_FEATURES, check, finish_what_was_begun, new_project, prepare

import carnet as library

WORKS = ["note", "citation", "attachment", "run", "comparison", "freeze", "redaction", "importing"]
ROUNDS_PER_NOTEBOOK = 5


def one_round(killer, seed, study):
    """What the writers had been told was saved, and the work that each was killed in."""
    print(seed, study.id, study.notebook.project, file=killer.stdin, flush=True)
    saved, last = [], {}
    for line in killer.stdout:
        match line.split():
            case ["began", writer, work]:
                last[writer] = work
            case ["saved", *item]:
                saved.append(item)
            case ["over", *statuses]:
                assert statuses == [str(-signal.SIGKILL)] * AT_ONCE
                return saved, [*last.values(), *["opening"] * (AT_ONCE - len(last))]
    pytest.fail("The killer itself has ended.")


@pytest.mark.parametrize(("kills", "chosen"), [(12, WORKS), long_run(AT_ONCE * scaled(334), WORKS + ACROSS_FEATURES)])
@pytest.mark.fault_run
def test_writers_killed_at_random_points_lose_nothing_that_was_acknowledged(tmp_path, model_server, kills, chosen):
    killed_in, total = Counter(), 0
    with start_module("killing", tmp_path / "first", model_server.url, *chosen, stdin=subprocess.PIPE) as killer:
        for number in range(kills // AT_ONCE):
            if number % ROUNDS_PER_NOTEBOOK == 0:
                study, acknowledged = prepare(new_project(tmp_path / str(number)), model_server.url, chosen), {}
            saved, works = one_round(killer, number, study)
            killed_in.update(works)
            total += len(saved)
            acknowledged |= {item_id: digest for _, item_id, digest in saved}
            notebook = library.open(study.notebook.project)
            check(notebook, acknowledged)
            for work, item_id, _ in saved:
                item = notebook.get(item_id)
                assert bool(item.redacted) == (work == "redaction")
                assert getattr(item, "state", "completed") == "completed", (work, getattr(item, "steps", item))
            assert study.hypothesis.counts.supports == len(study.entries(kind="observation"))
            finish_what_was_begun(study, model_server.url)
            check(notebook, acknowledged)
    print(f"\n{kills:,} kills, in {dict(killed_in.most_common())}; {total:,} acknowledged works, all found")
