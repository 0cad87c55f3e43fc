"""What Carnet tells an agent to do next is in terms of its tools, wherever it has one."""

import json

import pytest
from support.steps import RAW, pipeline

import carnet as library
from carnet.features.agents.tools import TOOLS, AgentSession


@pytest.fixture
def call(notebook, study):
    chat, tools = AgentSession(notebook, "helper", chat="one", study=study.id), {tool.name: tool for tool in TOOLS}
    return lambda name, **arguments: json.loads(tools[name].call(chat, arguments))


@pytest.mark.parametrize(
    ("name", "arguments", "told"),
    [
        ("read", {"id": "abcdef12"}, "Find it with the `search` tool."),
        ("study", {"id": "abcdef12"}, "List them with the `study` tool."),
        ("notebook", {"kind": "note", "title": "A", "keep_links": True}, "Name it with `supersedes`."),
    ],
)
def test_a_failure_names_tools_and_parameters(name, arguments, told, call):
    with pytest.raises(library.CarnetError) as refused:
        call(name, **arguments)
    assert refused.value.next_step == told


def test_a_reply_names_tools_and_leaves_what_people_wrote(call, study, project):
    pipeline(study)
    title = "Run `carnet update` with --supersedes"
    claim = study.add("observation", title, cite="figure.svg")
    step = study.add("next-step", "Look")
    (project / "raw.csv").write_text(RAW + RAW.splitlines()[-1] + "\n")

    [cause] = call("status")["causes"]

    assert cause["action"] == "Run the `draft_update` tool."
    assert title in [one["title"] for one in cause["claims"]]
    assert "carnet" not in str([reason.get("remedy") for reason in call("read", id=claim.id)["reasons"]])
    with pytest.raises(library.CarnetError, match=r"List those with `search\(kind=next-step\)`"):
        call("mark_done", id=claim.id)
    assert call("mark_done", id=step.id)["done"]


def test_no_tool_names_an_update_that_has_nothing_to_run(call, study, notebook, project):
    pipeline(study)
    claim = study.add("observation", "It rises", cite="figure.svg")
    (project / "raw.csv").write_text(RAW + RAW.splitlines()[-1] + "\n")
    library.update(notebook, yes=True)

    replies = [call("read", id=claim.id), call("search", query="rises"), call("status")]

    assert replies[0]["needs_review"]
    assert ["draft_update" in str(reply) for reply in replies] == [False] * 3


@pytest.mark.parametrize(
    ("said", "told"),
    [
        (
            'Correct it with `carnet add observation "…" --supersedes ab12 --keep-links --result cd34`.',
            "Correct it with `notebook(kind=observation, title=…, supersedes=ab12, keep_links=true, results=[cd34])`.",
        ),
        ("Correct it, with `--keep-links --result cd34`.", "Correct it, with `keep_links=true, results=[cd34]`."),
        ("`carnet card FILE --supersedes ab12`", "`save_result(card=…, supersedes=ab12)`"),
        ("Choose one with --url, or a model with --model.", "Choose one with `url`, or a model with `model`."),
        ('Say so with `carnet accept ID --reason "…"`.', None),
        ("`carnet show ab12 --json` lists the packages.", None),
        ("Create the pool again with `--context 8192`, or give --key-env.", None),
        ("It was “Try --model, or `carnet status`”.", None),
    ],
)
def test_only_what_a_tool_can_do_is_reworded(said, told):
    from carnet.features.agents.tools.remedies import for_an_agent

    assert for_an_agent(said, "run") == (told or said)
