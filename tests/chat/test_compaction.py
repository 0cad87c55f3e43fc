import json
from pathlib import Path

import pytest
from support.chat import calls, calls_all, configure, last_messages, says
from support.model_server import Script

import carnet as library
from carnet.base.errors import BadInput
from carnet.features.chat.reading import read_chat
from carnet.features.chat.talking import follow, start_compaction
from carnet.features.models import models

REFUSAL = Script([b'{"error": {"message": "Out of order"}}'], 500, "application/json")


@pytest.fixture(autouse=True)
def chosen(model_server):
    configure(agent_endpoint=model_server.url, agent_context=4096, agent_edits="allow")


def summary_for(request, **parts):
    keys = request.json()["response_format"]["json_schema"]["schema"]["required"]
    return says(json.dumps(dict.fromkeys(keys, "") | parts))


def compact(study, turn):
    return follow(start_compaction(study.notebook, turn.chat))


def is_summarising(request):
    return "tools" not in request.json()


def test_it_joins_a_fresh_briefing_to_the_summary_and_feeds_forward_only_the_summary(study, model_server):
    model_server.respond = lambda request: (
        summary_for(request, goal="Count the flips", results="3 of 20") if is_summarising(request) else says("Yes.")
    )
    turn = library.chat(study, "Count the flips.")
    first = compact(study, turn).events[0].text
    study.add("observation", "It held", challenges=[study.hypothesis.id])
    library.chat(study, "And now?", chat=turn.chat)
    compact(study, turn)
    given_to_summarise = last_messages(model_server)[-1]["content"]

    library.chat(study, "Last.", chat=turn.chat)

    sent = last_messages(model_server)[1]["content"]
    assert "challenged" not in first
    assert (sent.count("# Briefing"), "challenged" in sent, "may omit" in sent) == (1, True, True)
    assert "## Scientific Record\n### Hypotheses\nNone noted.\n### Results\n3 of 20\n### Methods & Parameters" in sent
    assert ("3 of 20" in given_to_summarise, "Briefing" in given_to_summarise) == (True, False)
    assert read_chat(study.notebook, turn.chat).turns[0].events[0].text == "Count the flips."
    assert library.costs(study.notebook).purposes["compaction"].calls == 2


@pytest.mark.parametrize("context", [4096, 16_000])
def test_a_long_turn_stays_in_its_context_and_keeps_its_files_its_request_and_its_pairs(
    study, model_server, project, context
):
    configure(agent_context=context)
    names = [f"part-{number}.txt" for number in range(12)]
    for name in names:
        (project / name).write_text("measured value\n" * 1000)
    reads = [("read_file", json.dumps({"path": name})) for name in names]
    work = [calls("write_file", path="notes.md", content="x"), *(calls_all(*reads[n : n + 2]) for n in range(0, 12, 2))]
    work.append(says("All read."))
    model_server.respond = lambda request: summary_for(request, goal="Read") if is_summarising(request) else work.pop(0)

    turn = library.chat(study, "Read every part, kingfisher.")

    assert (turn.state, turn.error) == ("completed", None)
    assert 2 <= [event.type for event in turn.events].count("compaction") <= 6
    assert all(name in str(last_messages(model_server)) for name in [*names, "notes.md", "kingfisher"])
    for request in model_server.completions:
        sent = request.json()
        asked = [call["id"] for message in sent["messages"] for call in message.get("tool_calls", ())]
        assert asked == [message["tool_call_id"] for message in sent["messages"] if message["role"] == "tool"]
        assert len(request.body) / 3.5 + sent["max_tokens"] < context


def test_a_large_context_keeps_recent_turns_whole_and_goes_by_the_servers_count(study, model_server):
    configure(agent_context=1_000_000)
    model_server.scripts += [
        says("First."),
        says("Second.", tokens=(790_000, 10)),
        says("Third.", tokens=(810_000, 10)),
    ]
    model_server.respond = lambda request: summary_for(request, goal="Go") if is_summarising(request) else says("Yes.")
    chat = library.chat(study, "old " * 450_000).chat

    turns = [library.chat(study, message, chat=chat) for message in ("Two.", "Three.", "Four.")]

    assert [turn.events[1].type for turn in turns] == ["reply", "reply", "compaction"]
    said = [message["content"] for message in last_messages(model_server)[2:]]
    assert said == ["First.", "Two.", "Second.", "Three.", "Third.", "Four."]


def test_a_long_output_is_cut_in_the_middle_for_the_model_and_kept_on_disk(study, model_server):
    model_server.scripts += [calls("run_command", command="echo FIRST; seq 2000; echo LAST")]

    turn = library.chat(study, "Go.", permit=lambda _: True)

    told = last_messages(model_server)[-1]["content"]
    assert all(piece in told for piece in ("FIRST", "characters left out", "LAST"))
    assert ("\n1000\n" in told, any("\n1000\n" in event.text for event in turn.events)) == (False, True)


def test_a_summary_in_the_wrong_form_falls_back_to_a_plain_one(study, model_server):
    model_server.scripts += [says("Yes."), says("Not JSON"), says("They counted flips.")]

    [event] = compact(study, library.chat(study, "Count.")).events

    assert (event.about, event.summary, "# Briefing" in event.text) == ("plain", "They counted flips.", True)


def test_with_no_summary_at_all_nothing_is_lost(study, model_server):
    model_server.scripts += [says("Yes."), REFUSAL, REFUSAL]
    turn = library.chat(study, "Count.")

    failed = compact(study, turn)
    library.chat(study, "Go on.", chat=turn.chat)

    assert (failed.state, "Out of order" in failed.error) == ("failed", True)
    assert [message["content"] for message in last_messages(model_server)[1:]] == ["Count.", "Yes.", "Go on."]


def test_a_server_that_finds_the_chat_too_long_gets_it_compacted(study, model_server):
    overflow = {
        "code": 400,
        "message": "request exceeds the available context size",
        "type": "exceed_context_size_error",
    }
    model_server.scripts += [says("Yes."), Script([json.dumps({"error": overflow}).encode()], 400, "application/json")]
    model_server.respond = lambda request: summary_for(request, goal="Go") if is_summarising(request) else says("Fits.")

    turn = library.chat(study, "Go on.", chat=library.chat(study, "Count.").chat)

    assert ([event.type for event in turn.events], turn.answer) == (["message", "compaction", "reply"], "Fits.")


def test_with_compaction_off_a_full_chat_says_so_and_sends_nothing(study, model_server):
    configure(auto_compact=False)
    model_server.scripts += [says("Yes.", tokens=(4000, 10))]

    turn = library.chat(study, "Go on.", chat=library.chat(study, "Count.").chat)

    assert (turn.state, "Compact it" in turn.error, len(model_server.completions)) == ("failed", True, 1)


def test_redacting_a_turn_drops_the_summaries_that_may_repeat_it(study, model_server):
    model_server.scripts += [says("Yes."), says("Fine."), says("Not JSON"), says("The patient is Mrs Heron.")]
    secret = library.chat(study, "The patient is Mrs Heron.")
    compact(study, library.chat(study, "Count.", chat=secret.chat))

    study.notebook.redact(secret.id)
    library.chat(study, "Go on.", chat=secret.chat)

    assert [message["content"] for message in last_messages(model_server)[1:]] == ["Count.", "Fine.", "Go on."]
    assert not [path for path in study.notebook.folder.rglob("*") if path.is_file() and b"Heron" in path.read_bytes()]


def test_a_chat_with_no_reply_has_nothing_to_compact(study, model_server):
    model_server.scripts += [REFUSAL]

    with pytest.raises(BadInput, match="nothing to compact"):
        compact(study, library.chat(study, "Count."))


@pytest.mark.model
def test_llama_cpp_accepts_every_tool(study, small_model, monkeypatch):
    """It compiles their schemas to a grammar before it finds that they overflow so small a context."""
    monkeypatch.setenv("LLAMA_ARG_CHAT_TEMPLATE_FILE", str(Path(__file__).with_name("tools.jinja")))
    models.start(study.notebook, context=256)
    configure(agent_endpoint="", agent_context=100_000)

    assert "exceeds the available context size" in library.chat(study, "Hello.").error


@pytest.mark.model
def test_chat_and_compaction_run_on_the_real_model(study, small_model, monkeypatch):
    monkeypatch.setenv("LLAMA_ARG_TOP_K", "1")
    models.start(study.notebook)
    configure(agent_endpoint="")
    turn = library.chat(study, "Name the capital of France in one word.")

    [event] = compact(study, turn).events
    after = library.chat(study, "Name the capital of Italy in one word.", chat=turn.chat)

    assert (turn.state, "Paris" in turn.answer) == ("completed", True)
    assert (event.about, "## Scientific Record" in event.text) == ("scientific", True)
    assert after.answer
    spent = library.costs(study.notebook).total
    assert (spent.usd, spent.left_out, spent.input_tokens > 0) == (0, 0, True)
