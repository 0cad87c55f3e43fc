"""A whole analysis in each real host, against a scripted model. `make test-hosts` runs it."""

import re
import subprocess

import pytest
from support.real_hosts import Codex, Gemini, Opencode
from support.scripted_model import SUMMARY, ScriptedModel

import carnet as library

pytestmark = pytest.mark.slow
TASK = "Check the sum independently."
FILES = {
    "data/raw.csv": "1\n",
    "data/weights.csv": "2\n",
    "total.py": "open('total.txt', 'w').write(open('data/raw.csv').read())\n",
    "weigh.sh": "cat data/weights.csv > weighed.txt\npython3 -c \"open('data/raw.csv').read()\"\n",
}


def analysis(host, heard):
    heard["start"] = yield
    heard["briefing"] = yield host.tool("briefing")
    reply = yield host.tool("study", title="Totals", hypothesis="The total is one")
    hypothesis = re.search(r'"hypothesis":{"id":"(\w+)"', reply)[1]
    reply = yield host.shell("python3 total.py")
    step = re.search(r"recorded this as step (\w+)", reply)[1]
    yield host.shell("python3 -c 'raise SystemExit(3)'")
    yield from host.cancelled("sleep 100")
    heard["exec"] = yield host.shell("carnet exec -- sh weigh.sh")
    evidence = {"execution": "completed", "executed_by": step, "cite": ["total.txt"], "supports": [hypothesis]}
    heard["entry"] = yield host.tool("notebook", kind="observation", title="It is one", **evidence)
    if host.name == "codex":
        heard["doctor"] = yield host.shell("carnet doctor")
    yield host.shell("carnet add decision 'From the shell'")
    yield from host.delegated(TASK)
    heard["edit"] = yield host.edit("data/raw.csv", "5")
    heard["compacted"] = yield host.shell("echo long")._replace(tokens=950_000)
    yield host.tool("notebook", kind="decision", title="After the compaction")
    heard["asked to run"] = True
    yield host.tool("run", prompt="Hello", url=f"{host.url}/v1", model="scripted")


def check(host):
    yield
    yield host.shell("wc -l total.txt")
    yield host.tool("notebook", kind="decision", title="From the subagent", specialist="checker")


@pytest.mark.parametrize("kind", [Codex, Gemini, Opencode], ids=lambda kind: kind.name)
def test_one_conversation_is_one_chat_in_one_study(kind, project, notebook, study, tmp_path):
    subprocess.run(["git", "init", "--quiet", project], check=True)
    (project / "data").mkdir()
    for name, text in FILES.items():
        (project / name).write_text(text)
    notebook.current_study_file.write_text(study.id)
    library.connect(notebook, kind.name)
    host, heard = kind(project, tmp_path / "host"), {}

    with ScriptedModel(analysis(host, heard), {TASK: check(host)}) as model:
        done = host.run(model.url, "Find the total.")

    print(done.stderr[-4000:], {name: str(text)[-1500:] for name, text in heard.items()})
    assert (model.errors, "asked to run" in heard, TASK in model.finished) == ([], True, True)
    assert all(study.hypothesis.title in heard[when] for when in ("start", "briefing"))

    notebook = library.open(project)
    written = [item for item in notebook.entries() if item.study != study.id or item.by.name != "tester"]
    [(chat, chosen)] = {(item.chat, item.study) for item in written}
    assert (chat.startswith(kind.name), notebook.study(chosen).title) == (True, "Totals")
    assert {item.by.name for item in written if item.by.role != "specialist"} == {kind.name}
    assert notebook.current_study().id == study.id
    by_title = {item.title: item for item in written}
    assert {"From the shell", "From the subagent", "After the compaction"} <= by_title.keys()
    assert by_title["wc -l total.txt"].by.role == ("agent" if kind is Gemini else "specialist")

    def seen(title):
        step = by_title[title]
        return step.state, {edge.path for edge in step.inputs}, {edge.path for edge in step.outputs}

    assert seen("python3 total.py") == ("completed", {"total.py", "data/raw.csv"}, {"total.txt"})
    assert seen("sh weigh.sh") == ("completed", {"weigh.sh", "data/weights.csv", "data/raw.csv"}, {"weighed.txt"})
    assert by_title["sh weigh.sh"].observer == ("audit-hook" if kind is Codex else "strace")
    failed = by_title["python3 -c 'raise SystemExit(3)'"]
    assert (failed.state, failed.exit_code, by_title["sleep 100"].state) == ("failed", 3, "cancelled")

    assert by_title["It is one"].needs_review
    assert ("in need of review" in heard["edit"], by_title["It is one"].id in heard["edit"]) == (True, True)
    if kind is Codex:
        assert "Tracing is forbidden here" in heard["doctor"]
    if kind is not Gemini:  # It compacts only between a person's messages.
        assert SUMMARY in heard["compacted"]
        assert "The total is one" in heard["compacted"].partition("keeps a Carnet research notebook")[2]
    assert not notebook.entries(kind="run")
