import json
import os
import shutil
import signal
import termios

import pytest
from support.commands import eventually
from support.steps import needs_strace, write

import carnet as library
from carnet.base.errors import BadInput, Conflict, NotAllowed
from carnet.features.status.for_agents import status as agents_status
from carnet.features.steps.shell import Streams
from carnet.features.update.backups import ProtectedOutput, SetAside
from carnet.features.update.new_numbers import Pair, redrafted

pytestmark = needs_strace
QUIET = Streams(None, None, None)
CHAIN = {
    "raw.txt": "3\n7\n",
    "sort.sh": "sort -n raw.txt > sorted.txt",
    "top.sh": "tail -n 1 sorted.txt > top.txt",
    "count.sh": "wc -l < raw.txt > count.txt",
}


def run(study, *command, **options):
    step = library.execute(study, command, **{"streams": QUIET} | options)
    assert step.state == "completed", step.output
    return step


def states(done):
    return {step.command[-1]: step.state for step in done.steps}


def left(done):
    return [claim.title for claim in done.claims]


@pytest.fixture
def chain(study, project):
    write(project, CHAIN)
    steps = {script: run(study, "sh", script) for script in ("sort.sh", "top.sh", "count.sh")}
    done = {"execution": "completed", "executed_by": steps["top.sh"].id}
    top = study.add("observation", "The top is 7", cite="top.txt", supports=study.hypothesis.id, **done)
    return steps | {"top": top, "count": study.add("observation", "There are two", cite="count.txt")}


def test_stale_steps_run_in_order_and_only_a_claim_whose_evidence_changed_is_left(chain, notebook, project):
    write(project, {"raw.txt": "9\n3\n"})

    done = library.update(notebook, yes=True)

    assert states(done) == {"sort.sh": "completed", "top.sh": "completed", "count.sh": "completed"}
    assert (project / "top.txt").read_text() == "9\n"
    assert (left(done), done.cleared) == (["The top is 7"], [chain["count"].id])
    assert library.update(notebook, yes=True).steps == []


def test_a_step_whose_inputs_came_out_the_same_is_skipped(chain, notebook, project):
    write(project, {"raw.txt": "7\n3\n"})

    done = library.update(notebook, yes=True)

    assert (states(done)["top.sh"], left(done)) == ("skipped", [])
    assert library.status(notebook).ok


def test_a_claim_that_names_its_step_clears_when_the_step_makes_the_same_again(chain, notebook, project):
    write(project, {"raw.txt": "1\n7\n"})

    assert left(library.update(notebook, yes=True)) == []


def test_what_was_run_by_hand_or_replaced_or_is_under_no_claim_is_not_run(chain, study, notebook, project):
    run(study, "cp", "raw.txt", "unused.txt")
    write(project, {"raw.txt": "9\n3\n"})
    run(study, "sh", "-c", "sort -rn raw.txt > sorted.txt")

    assert states(library.update(notebook, chain["top"].id, yes=True)) == {"top.sh": "completed"}
    assert states(library.update(notebook, yes=True)) == {"count.sh": "completed"}


def test_a_failure_stops_its_branch_and_leaves_its_outputs_as_they_were(chain, carnet, project):
    before = (project / "sorted.txt").stat().st_mtime_ns
    write(project, {"raw.txt": "9\n3\n", "sort.sh": "echo half > sorted.txt; echo No good; exit 3"})

    done = carnet.json("update", "--yes", status=1)

    assert {step["command"][-1]: step["state"] for step in done["steps"]} == {
        "sort.sh": "failed",
        "top.sh": "skipped",
        "count.sh": "completed",
    }
    assert ((project / "sorted.txt").read_text(), (project / "sorted.txt").stat().st_mtime_ns) == ("3\n7\n", before)
    assert "No good" in carnet("update", "--yes").stdout


def test_an_output_that_was_edited_by_hand_is_kept(chain, notebook, project):
    write(project, {"raw.txt": "9\n3\n", "top.txt": "7, checked by eye\n"})
    review = library.update(notebook)
    assert "top.txt" in review.preview.acknowledgements["edited"]

    [notice] = library.approve(notebook, review).notices

    assert (project / notice.split()[-1].rstrip(".")).read_text() == "7, checked by eye\n"
    assert (project / "top.txt").read_text() == "9\n"


@pytest.mark.parametrize("stop", ["kill", "cancel"])
def test_outputs_come_back_after_a_kill_or_a_cancel(stop, chain, carnet, notebook, project):
    write(project, {"sort.sh": "echo half > sorted.txt; echo $$ > started; exec sleep 30"})
    running = carnet.start("update", "--yes")
    child = int(eventually(lambda: (project / "started").is_file() and (project / "started").read_text()))
    with pytest.raises(Conflict, match="Another update"):
        library.update(notebook)

    if stop == "kill":
        running.kill()
        os.kill(child, signal.SIGKILL)
    else:
        carnet.json("cancel", carnet.json("log", "--kind", "update")[0]["id"])
    assert running.wait(20)
    library.status(notebook)

    assert (project / "sorted.txt").read_text() == "3\n7\n"


@pytest.mark.parametrize("read", [library.briefing, library.claims_to_review, agents_status])
def test_whatever_judges_claims_first_puts_back_what_a_killed_update_left(read, study, notebook, project):
    write(project, {"top.txt": "7"})
    study.add("observation", "It is 7", cite="top.txt")
    SetAside(notebook).take([ProtectedOutput("top.txt", moves=True, is_edited=False)], [])

    assert "missing" not in str(read(notebook if read is library.claims_to_review else study))
    assert (project / "top.txt").read_text() == "7"


def test_a_review_is_void_once_a_script_changes_again(chain, notebook, project):
    write(project, {"sort.sh": "sort raw.txt > sorted.txt"})
    review = library.update(notebook)
    write(project, {"sort.sh": "rm raw.txt"})

    with pytest.raises(Conflict, match="void"):
        library.approve(notebook, review)


def test_a_step_that_changes_its_own_input_runs_only_when_named(study, notebook, project):
    write(project, {"raw.txt": "a\n"})
    run(study, "cp", "raw.txt", "data.txt")
    doubling = run(study, "sed", "-i", "p", "data.txt")
    study.add("observation", "Doubled", cite="data.txt")
    write(project, {"raw.txt": "b\n"})

    held = library.update(notebook, yes=True)
    assert [step.state for step in held.steps] == ["skipped", "skipped"]
    assert f"carnet update {doubling.id[:8]}" in held.steps[-1].why

    library.update(notebook, doubling.id, yes=True)
    assert (project / "data.txt").read_text() == "b\nb\n"


def test_another_writers_step_runs_only_when_named(chain, carnet, project, tmp_path):
    write(project, {"count.sh": "wc -c < raw.txt > count.txt"})
    colleague = {"CARNET_HOME": str(tmp_path / "colleague")}

    [held] = carnet.json("update", "--yes", env=colleague)["steps"]
    assert (held["state"], "another writer" in held["why"]) == ("skipped", True)

    [ran] = carnet.json("update", held["id"], "--yes", env=colleague)["steps"]
    assert (ran["state"], (project / "count.txt").read_text()) == ("completed", "4\n")


def test_a_command_whose_secret_was_masked_is_not_run_even_when_named(study, notebook, project):
    write(project, CHAIN)
    step = run(study, "sh", "count.sh", "--password", "hunter2-hunter2")
    study.add("observation", "Two", cite="count.txt")
    write(project, {"raw.txt": "1\n"})

    [held] = library.update(notebook, step.id, yes=True).steps

    assert (held.state, "secret masked" in held.why) == ("skipped", True)


def test_redirections_folders_and_tidied_files_are_as_in_the_first_run(study, notebook, project):
    write(project, {"raw.txt": "3\n7\n", "split.sh": "mkdir parts && split -l 1 sorted.txt parts/"})
    with (project / "raw.txt").open() as source, (project / "sorted.txt").open("w") as sink:
        run(study, "sort", streams=Streams(source.fileno(), sink.fileno(), None))
    run(study, "sh", "split.sh")
    study.add("observation", "Parts", cite="parts")
    (project / "sorted.txt").unlink()
    write(project, {"split.sh": "mkdir parts && split -l 2 sorted.txt parts/"})

    done = library.update(notebook, yes=True)

    assert states(done) == {"sort": "completed", "split.sh": "completed"}
    assert {path.name: path.read_text() for path in (project / "parts").iterdir()} == {"aa": "3\n7\n"}


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_make_builds_what_is_stale_whatever_its_date(study, notebook, project):
    rules = "all: top.txt other.txt\nsorted.txt: raw.txt\n\tsh sort.sh\ntop.txt: sorted.txt\n\tsh top.sh\n"
    write(project, CHAIN | {"Makefile": f"{rules}other.txt: top.sh\n\tcp top.sh other.txt\n"})
    run(study, "make")
    study.add("observation", "The top is 7", cite="top.txt")
    write(project, {"raw.txt": "9\n3\n"})
    os.utime(project / "raw.txt", (0, 0))
    other = (project / "other.txt").stat().st_mtime_ns

    assert states(library.update(notebook, yes=True)) == {"make": "completed"}
    assert (project / "top.txt").read_text() == "9\n"
    assert (project / "other.txt").stat().st_mtime_ns == other
    assert run(study, "make", "--question").exit_code == 0


def test_a_new_file_under_a_pattern_makes_its_step_stale(study, notebook, project):
    write(project, {"raw/a.txt": "1\n"})
    run(study, "sh", "-c", "cat raw/*.txt > all.txt")
    study.add("observation", "All of them", cite="all.txt")
    write(project, {"raw/b.txt": "2\n"})

    library.update(notebook, yes=True)

    assert (project / "all.txt").read_text() == "1\n2\n"


def test_claims_are_kept_corrected_and_withdrawn_at_once(study, notebook, project):
    write(project, {"fit.json": json.dumps({"slope": 0.8559, "n": 235})})
    supports = {"cite": "fit.json", "supports": study.hypothesis.id, "rationale": "Below one"}
    claims = [study.add("observation", f"{name}: 0.86 in 235 homes", **supports) for name in "abc"]
    write(project, {"fit.json": json.dumps({"slope": 0.7101, "n": 235})})
    shown = library.claims_to_review(notebook)
    assert [str(cell) for cell in shown[0].changes[0].blocks[0].rows[0]] == ["slope", "0.8559", "0.7101", "-0.1458"]

    verdicts = zip(shown, ["keep", "correct", "withdraw"], strict=True)
    kept, corrected, _ = library.settle(notebook, [{"id": c.id, "verdict": v, "seen": c.seen} for c, v in verdicts])

    assert (kept.record, notebook.get(corrected.record).title) == (claims[0].id, "b: 0.71 in 235 homes")
    assert [link.rationale for link in notebook.get(corrected.record).links if link.rel == "supports"] == ["Below one"]
    assert notebook.get(study.hypothesis.id).counts.supports == 2
    assert library.status(notebook).ok


def test_a_verdict_covers_only_what_a_person_saw(chain, notebook, project, monkeypatch):
    write(project, {"top.txt": "8\n"})
    [claim] = library.claims_to_review(notebook)
    write(project, {"top.txt": "80\n"})

    with pytest.raises(Conflict, match="changed again"):
        library.settle(notebook, [{"id": claim.id, "verdict": "keep", "seen": claim.seen}])
    monkeypatch.setenv("CARNET_AGENT", "helper")
    with pytest.raises(NotAllowed):
        library.settle(library.open(project), [{"id": claim.id, "verdict": "keep"}])


@pytest.mark.parametrize(
    ("text", "numbers", "expected"),
    [
        ("0.86 (0.856), v0.86, 0.86.1", [(0.8559, 0.7101)], "0.71 (0.710), v0.86, 0.86.1"),
        ("86% of 86", [(0.8559, 0.7101)], "71% of 86"),
        ("below 1", [(0.9, 0.4)], "below 1"),
        ("0.5 and n = 12.", [(0.5, 0.5), (0.5, 0.6), (12.0, 14.0, "n")], "0.5 and n = 14."),
        (
            "1,204 rows, −0.52, 86 per cent",
            [(1204, 1310), (-0.52, -0.4), (0.86, 0.7)],
            "1,310 rows, −0.40, 70 per cent",
        ),
    ],
)
def test_only_a_number_that_is_plainly_an_old_value_is_replaced(text, numbers, expected):
    assert redrafted(text, [Pair(*pair) for pair in numbers]).text == expected


def test_the_terminal_asks_about_each_claim(chain, carnet, study, notebook, project):
    meaning = study.add("interpretation", "So it is small", on=chain["top"].id)
    write(project, {"raw.txt": "9\n3\n1\n"})
    ours, theirs = os.openpty()
    carnet.start("update", stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    screen = ""
    with os.fdopen(ours, "r+b", 0) as terminal:
        for prompt, typed in [
            ("Update?", "y\n"),
            ("rest)", "c"),
            ("Title [", "\n"),
            ("[supports]", "challenges\n"),
            ("rest)", "Y"),
            ("Record 1", "\n"),
            ("Go on with `carnet update`", ""),
        ]:
            seen = len(screen)
            while prompt not in screen[seen:]:
                screen += terminal.read(4096).decode(errors="replace")
            if typed.isalpha():  # Entering raw mode drops what was typed before.
                eventually(lambda: not termios.tcgetattr(terminal)[3] & termios.ICANON)
            terminal.write(typed.encode())
    assert notebook.get(notebook.get(chain["top"].id).superseded_by).title == "The top is 9"
    assert "leaves that hypothesis supported" in screen
    assert notebook.get(study.hypothesis.id).status == "challenged"
    assert meaning.id[:8] in screen.partition("Still to review")[2]
    assert [claim.id for claim in library.claims_to_review(notebook)] == [meaning.id]


def test_a_correction_changes_only_a_link_that_the_claim_has(chain, notebook, project):
    write(project, {"top.txt": "9\n"})
    verdict = {"id": chain["top"].id, "verdict": "correct", "relations": {chain["count"].id: "supports"}}
    with pytest.raises(BadInput, match="no evidence on"):
        library.settle(notebook, [verdict])


def test_one_preview_waits_and_only_while_there_is_something_to_run(study, notebook, project):
    write(project, CHAIN)
    run(study, "sh", "count.sh")
    study.add("observation", "There are two", cite="count.txt")
    write(project, {"raw.txt": "3\n7\n9\n"})

    assert library.update(notebook).id == library.update(notebook).id
    assert len(library.status(notebook).reviews) == 1
    run(study, "sh", "count.sh")
    assert library.status(notebook).reviews == []


def test_status_names_the_step_that_an_update_left_to_run(study, notebook, project):
    write(project, {"raw.txt": "1\n"})
    run(study, "cp", "raw.txt", "mid.txt")
    study.add("note", "It has a 1", execution="completed", executed_by=run(study, "grep", "-q", "1", "mid.txt").id)
    write(project, {"raw.txt": "2\n"})

    done = library.update(notebook, yes=True)

    assert [step.state for step in done.steps] == ["completed", "failed"]
    assert {group.path: group.action for group in library.status(notebook).causes} == {
        "raw.txt": "Run `carnet update`.",
        "mid.txt": "Run `carnet update`.",
    }


def test_a_failure_that_an_entry_records_is_run_again_only_when_named(study, notebook, project):
    write(project, {"raw.txt": "1\n"})
    failed = library.execute(study, ["grep", "-q", "2", "raw.txt"], streams=QUIET)
    study.add("note", "It failed", execution="attempted", executed_by=failed.id)
    write(project, {"raw.txt": "2\n"})

    assert library.update(notebook, yes=True).steps == []
    assert "carnet update" not in library.status(notebook).causes[0].action
    assert states(library.update(notebook, [failed.id], yes=True)) == {"raw.txt": "completed"}


def test_a_step_after_one_that_was_left_out_says_so(study, notebook, project):
    write(project, CHAIN)
    first = library.execute(study, ["sh", "sort.sh", "--token", "sk-test-0123456789abcdefABCDEF"], streams=QUIET)
    run(study, "sh", "top.sh")
    study.add("observation", "The top", cite="top.txt")
    write(project, {"raw.txt": "9\n"})

    reasons = {step.command[-1]: step.why for step in library.update(notebook, yes=True).steps}

    assert reasons["top.sh"] == f"Step {first.id[:8]}, which comes before it, was not run."
