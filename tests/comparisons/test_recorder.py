import json
import sys

import pytest
from support.model_server import DISCONNECT, DONE, content, finish, usage
from support.on_disk import files_holding

import carnet as library

KEY = "test-key-123"
NO_ANTHROPIC = dict.fromkeys(["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"], "")
CLIENT = """
import openai
client = openai.OpenAI(max_retries=0)
def ask(prompt, **options):
    return client.chat.completions.create(model="mock-model", messages=[{"role": "user", "content": prompt}], **options)
"""
BY_HAND = """
import os, urllib.error, urllib.request
def post(url, body):
    try:
        request = urllib.request.Request(url, body, {"Authorization": "Bearer none", "X-Mine": "1"})
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).status
    except urllib.error.HTTPError as error:
        return error.code
base = os.environ["OPENAI_BASE_URL"]
"""
BODY = b'{ "model":"mock-model",  "messages":[{"role":"developer","content":"Be brief."},\n{"role":"user","content":[{"type":"text","text":"Hi"}]}], "n":2}'  # noqa: E501


@pytest.fixture
def record(carnet, project, model_server, notebook):
    def record(script, **env):
        (project / "eval.py").write_text(script)
        env = {"OPENAI_BASE_URL": f"{model_server.url}/v1", "OPENAI_API_KEY": KEY, "NO_PROXY": "127.0.0.1"} | env
        env = NO_ANTHROPIC | env
        done = carnet("exec", "--record-calls", "--", sys.executable, "eval.py", env=env)
        assert done.returncode == 0, done.stderr
        [step] = notebook.entries()
        rows = library.comparisons.rows(notebook, step.id) if model_server.completions else []
        return done, step, [notebook.get(row["run"]) for row in rows]

    return record


def test_an_export_of_recorded_calls_says_that_their_files_are_not_followed(record, model_server, notebook):
    model_server.answer("Paris.")
    _, step, _ = record(CLIENT + "list(ask('Hi', stream=True))")
    library.comparisons.export(notebook, step.id, "rows.csv")
    claim = notebook.study(step.study).add("observation", "It answers", cite="rows.csv")

    [reason] = notebook.get(claim.id).not_checked
    assert f"What step {step.id[:8]} read to make these calls is not followed" in reason.text


def test_the_official_client_works_through_it_and_its_calls_are_scored_as_runs(record, model_server, carnet, project):
    whole = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Paris."}, "finish_reason": "stop"}]}
    model_server.send(json.dumps(whole).encode(), content_type="application/json")
    model_server.answer("Ly", "on.")
    model_server.send(json.dumps({"error": {"message": f"bad {KEY}"}}).encode(), status=401)
    model_server.send(content("Par"), 0.05, DISCONNECT)

    done, step, runs = record(
        CLIENT
        + """
print(client.models.list().data[0].id)
print(ask("Capital?", temperature=0.5, top_p=0.9).choices[0].message.content)
print("".join(chunk.choices[0].delta.content or "" for chunk in ask("Again?", stream=True)))
for stream in (False, True):
    try:
        list(ask("More?", stream=stream))
    except Exception as error:
        print(getattr(error, "status_code", "broke off"))
"""
    )

    assert done.stdout.split("\n")[:5] == ["mock-model", "Paris.", "Lyon.", "401", "broke off"]
    assert [(run.prompt, run.answer, run.state) for run in runs] == [
        ("Capital?", "Paris.", "completed"),
        ("Again?", "Lyon.", "completed"),
        ("More?", "", "failed"),
        ("More?", "Par", "incomplete"),
    ]
    settings = runs[0].settings
    assert (settings.temperature, settings.seed, settings.max_tokens, settings.extra) == (
        0.5,
        None,
        None,
        {"top_p": 0.9},
    )
    assert {sent.headers["Authorization"] for sent in model_server.completions} == {f"Bearer {KEY}"}
    assert not files_holding(KEY, project)
    [tally] = carnet.json("comparisons score", step.id, "contains", "--expected", "Paris")["result"]["conditions"]
    assert (tally["completed"], tally["passed"], tally["failed"], tally["incomplete"]) == (2, 1, 1, 1)


def test_a_stream_reaches_the_script_while_it_is_still_arriving(record, model_server):
    model_server.hold(content("First"))

    done, _, [run] = record(CLIENT + "print(next(ask('Go', stream=True)).choices[0].delta.content)")

    assert done.stdout.startswith("First")
    assert (run.state, run.answer) == ("cancelled", "First")


def test_a_request_is_forwarded_byte_for_byte_and_only_at_the_recorders_own_address(record, model_server, notebook):
    done, _, [run] = record(
        BY_HAND
        + f"""
print(post(base + "/chat/completions", {BODY!r}), post(base + "/chat/completions", b"[]"))
print(post(base.rsplit("/", 2)[0] + "/v1/chat/completions", {BODY!r}))
"""
    )

    assert done.stdout.split()[:3] == ["200", "400", "404"]
    [sent] = model_server.completions
    assert (sent.body, sent.headers["X-Mine"]) == (BODY, "1")
    assert (run.settings.system, run.prompt) == ("Be brief.", "Hi")
    assert library.wire(notebook, run.id).request.encode() == BODY


def test_an_endpoint_that_carnet_knows_brings_its_key(record, carnet, model_server):
    carnet.json("endpoints add", "lab", model_server.url, "--key-env", "LAB_KEY", env={"LAB_KEY": "lab-key-456"})

    record(BY_HAND + f"post(base + '/chat/completions', {BODY!r})", OPENAI_BASE_URL="lab", LAB_KEY="lab-key-456")

    assert model_server.completions[0].headers["Authorization"] == "Bearer lab-key-456"


@pytest.mark.parametrize("key", [KEY, ""])
def test_it_does_not_guess_where_calls_should_go(carnet, project, key):
    env = {"OPENAI_API_KEY": key, "OPENAI_BASE_URL": ""} | NO_ANTHROPIC

    done = carnet("exec", "--record-calls", "--", "touch", "ran", env=env)

    assert done.returncode == 1
    assert "Set OPENAI_BASE_URL" in done.stderr
    assert not (project / "ran").exists()


def test_a_prompt_that_the_server_cut_is_flagged(record, model_server):
    model_server.send(content("Hi"), finish("stop"), usage(20, 1), DONE)
    body = json.dumps({"model": "mock-model", "messages": [{"role": "user", "content": "word " * 100}]}).encode()

    _, _, [run] = record(f"{BY_HAND}post(base + '/chat/completions', {body!r})")

    assert list(run.warnings) == ["prompt_cut"]


def test_calls_with_the_same_messages_are_one_case(record, model_server, notebook):
    for answer in ("Yes", "No", "Yes", "Yes"):
        model_server.answer(answer)
    shown = [[{"type": "image_url", "image_url": {"url": f"data:,{picture}"}}] for picture in "abaa"]
    bodies = [
        json.dumps({"model": "mock-model", "seed": seed, "messages": [{"role": "user", "content": parts}]}).encode()
        for seed, parts in enumerate(shown)
    ]

    _, step, _ = record(f"{BY_HAND}for body in {bodies!r}: post(base + '/chat/completions', body)")

    result = library.comparisons.score(notebook, step.id, "exact", expected="Yes").result
    [tally] = result.conditions
    assert (result.cases, tally.passed, tally.rate.cases, tally.rate.value) == (2, 3, 2, 0.5)
    assert (tally.rate.low, tally.rate.high) == pytest.approx((1 - 0.975**0.5, 0.975**0.5))


def test_redacting_a_step_takes_its_calls_along(record, model_server, notebook, project):
    model_server.answer("ZQ-PATIENT-7")
    _, step, _ = record(f"{BY_HAND}post(base + '/chat/completions', {BODY!r})")
    assert files_holding("ZQ-PATIENT-7", project)

    notebook.redact(step.id)

    assert not files_holding("ZQ-PATIENT-7", project)
