"""A conversation is stored once, and its bytes come back exactly."""

import gzip
import json
from base64 import b64decode

import pytest
from support.model_server import DONE, content, finish
from support.on_disk import journal_of, reopened
from support.providers import APIS, Provider

import carnet as library
from carnet.core.privacy import Privacy
from carnet.core.redaction import find_copies, redact
from carnet.features.export.selection import select

PROMPTS = ['First, "quoted"\n\x01\x1e\\', "user", "The zebra's code is naïve 🦓", "Fourth and last"]
KEY = "sk-ant-api03-" + "Zx9Qw7Lm3Kp1" * 7


def converse(study, server, prompts=PROMPTS, **options):
    runs = []
    for number, prompt in enumerate(prompts):
        server.answer(f"Answer number {number}.")
        runs.append(library.run(study, prompt, url=server.url, follow_up=runs[-1].id if runs else None, **options))
    return runs


def on_disk(study):
    """Every byte, unpacked as the format describes it."""
    files = [path.read_bytes() for path in study.notebook.folder.rglob("*") if path.is_file()]
    lines = map(json.loads, journal_of(study).read_bytes().splitlines())
    packed = [one for line in lines for one in line.get("content", {}).get("data", {}).get("packed", {}).values()]
    return b"".join([*files, *(gzip.decompress(b64decode(one)) for one in packed)])


def test_each_turn_is_stored_once_and_each_request_comes_back_exactly(study, model_server):
    runs = converse(study, model_server, system="Be brief.")
    runs.append(library.run(study, "Another end", revise=runs[-1].id))

    notebook = reopened(study).notebook
    assert [library.wire(notebook, run.id).request.encode() for run in runs] == [
        sent.body for sent in model_server.completions
    ]
    assert [turn.content for turn in notebook.get(runs[-1].id).settings.turns[::2]] == PROMPTS[:3]
    assert journal_of(study).read_text().count("Answer number 0.") == 1
    assert [link.rel for link in runs[1].links] == ["follows"]


def test_redacting_a_turn_removes_it_and_leaves_the_others_readable(study, model_server):
    *_, secret, last = converse(study, model_server)

    assert redact(study.notebook, secret.id).copies == []

    assert b"zebra" not in on_disk(study)
    assert b"Answer number 2" not in on_disk(study)
    turns = [turn.content for turn in study.notebook.get(last.id).settings.turns]
    assert turns == [PROMPTS[0], "Answer number 0.", "user", "Answer number 1.", "[redacted]", "[redacted]"]
    wire = library.wire(study.notebook, last.id)
    assert [one["content"] for one in json.loads(wire.request)["messages"]] == [*turns, PROMPTS[3]]
    assert not wire.exact
    after = library.wire(study.notebook, library.run(study, "And then?", follow_up=last.id).id)
    assert (after.request.encode(), after.exact) == (model_server.completions[-1].body, True)


def test_an_export_of_a_chat_carries_the_turns_before_it(study, model_server):
    first, second = converse(study, model_server, PROMPTS[:2])
    library.run(study.notebook.acting_as(chat="later").study(study.id), "Go on", follow_up=second.id)

    assert {first.id, second.id} <= select(study, chat="later").brought_along


def test_a_follow_up_in_another_study_holds_its_own_turns(study, model_server):
    [first] = converse(study, model_server, ["Only here"])
    other = study.notebook.new_study("Another")
    library.run(other, "Go on", follow_up=first.id)

    assert "Answer number 0." in journal_of(other).read_text()


@pytest.mark.parametrize("padding", [1, 3000], ids=["in the line", "in a file"])
def test_the_key_scan_and_redaction_read_a_compressed_reply(study, model_server, padding):
    steps = [*(content(f"{n * 7919} ") for n in range(padding)), f": {KEY}\n\n".encode(), finish("stop"), DONE]
    model_server.send(*steps)
    library.comparisons.run(study, [{"q": "Why?"}], {"plain": "{q}"}, url=model_server.url, max_tokens=9000)
    [outcome] = [
        line for line in map(json.loads, journal_of(study).read_bytes().splitlines()) if "timings" in str(line)
    ]
    notebook, record = study.notebook, study.notebook.store.index.records([outcome["id"]])[outcome["id"]]

    assert library.wire(notebook, record.parent).raw.encode() == b"".join(steps)
    [judged] = Privacy(notebook, "export").judge([record])
    assert (judged.line or judged.files[0].held).reason == "secret"
    assert [copy.id for copy in find_copies(notebook, study.id, text=KEY)] == [record.id]


@pytest.mark.parametrize("api", APIS)
def test_in_each_protocol_a_loop_comes_back_exactly_and_a_redaction_leaves_none_of_it(study, api):
    tools = [{"name": "weather", "result": "Rain"}]
    with Provider() as provider:
        provider.say("Zanzibar, then.", "" if api == "chat" else "Hm.", [("weather", {"city": "Zanzibar", "days": 2})])
        provider.say("Zanzibar is wet.")
        first = library.run(study, "Zanzibar?", tools=tools, system="Be brief.", url=provider.url, api=api)
        second = library.run(study, "Sure?", follow_up=first.id)

    wires = [library.wire(study.notebook, run.id) for run in (first, second)]
    assert [one.request.encode() for one in (*wires[0].earlier, *wires)] == [sent.body for sent in provider.completions]
    assert redact(study.notebook, first.id, text=["Zanzibar"]).copies == []
    assert b"Zanzibar" not in on_disk(study)
    assert "[redacted]" in str(json.loads(library.wire(study.notebook, second.id).request))
