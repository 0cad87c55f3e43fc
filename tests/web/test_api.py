"""The HTTP contract, its errors and its events."""

import json
from itertools import islice

from support.commands import eventually
from support.model_server import content, delta

from carnet.core.operations import all_operations


def events(response):
    name = None
    for line in response.iter_lines():
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


def test_a_request_that_is_repeated_with_its_key_is_carried_out_once(client, study, model_server):
    writes = [
        (f"studies/{study.id}/entries", {"json": {"kind": "note", "title": "Once"}}),
        (f"studies/{study.id}/runs", {"json": {"prompt": "Once?", "url": model_server.url}}),
        (f"studies/{study.id}/attachments?name=a.txt", {"content": b"once"}),
        ("studies", {"json": {"title": "Once"}}),
        ("evidence?name=a.txt", {"content": b"once"}),
    ]
    for path, body in writes:
        first, again = (client.post(f"/api/{path}", **body, headers={"Idempotency-Key": "k"}).json() for _ in range(2))
        assert first["id"] == again["id"]
    for key, title in [("k", "Twice"), ("other", "Once"), ("", "Once"), ("", "Once")]:
        client.post(f"/api/{writes[0][0]}", json={"kind": "note", "title": title}, headers={"Idempotency-Key": key})

    assert len(study.entries(kind="note")) == 5
    eventually(lambda: [run.state for run in study.entries(kind="run")] == ["completed"])
    assert len(model_server.completions) == 1


def test_an_entry_posted_with_the_token_is_listed_and_found(client):
    study = client.post("/api/studies", json={"title": "Drift", "hypothesis": "It drifts"}).json()
    entries = f"/api/studies/{study['id'][:8]}/entries"
    posted = {"kind": "observation", "title": "gpt-4 drifts", "supports": [study["hypothesis"]["id"]]}
    entry = client.post(entries, json=posted).json()

    assert [item["title"] for item in client.get(entries).json()] == ["gpt-4 drifts", "It drifts"]
    assert [hit["id"] for hit in client.get("/api/search", params={"q": "gpt-4"}).json()] == [entry["id"]]
    assert client.get(f"/api/studies/{study['id']}").json()["hypothesis"]["status"] == "supported"


def test_a_failure_names_its_cause_and_writes_nothing(client, study):
    entries = f"/api/studies/{study.id}/entries"
    for body, status, code, cause in [
        ('{"kind": "note"}', 422, "bad_input", "title"),
        ('{"kind": "note", "title": "x", "tagz": []}', 422, "bad_input", "tagz"),
        ('{"kind": "note", "title": "x", "on": "zzzzzz"}', 404, "not_found", "zzzzzz"),
        ('{"kind": "note", "title": "\\ud800"}', 422, "bad_input", "title"),
        ('{"kind": ', 422, "bad_input", "JSON"),
    ]:
        answer = client.post(entries, content=body, headers={"Content-Type": "application/json"})
        assert (answer.status_code, answer.json()["code"]) == (status, code)
        assert cause in answer.json()["error"]
    assert study.entries(kind="note") == []


def test_a_page_that_cannot_be_shown_says_why(client, study):
    for path, cause in [
        ("/records/zzzzzz", "No record"),
        ("/studies/zzzzzz", "no study"),
        ("/timeline?view=x", "view"),
    ]:
        answer = client.get(path)
        assert answer.is_client_error
        assert cause in answer.text
        assert "Back to the notebook" in answer.text


def test_a_wrong_method_and_an_unknown_route_are_told_apart(client):
    assert client.delete("/api/studies").status_code == 405
    assert client.get("/api/no-such-route").json()["code"] == "not_found"


def test_openapi_describes_every_operation(client):
    paths = client.get("/api/openapi.json").json()["paths"]
    for operation in all_operations():
        for path in operation.paths:
            assert paths[f"/api{path}".replace(":path}", "}")][operation.method.lower()]["description"]


def test_the_pulse_changes_when_another_process_writes(served, study):
    with served.api.stream("GET", "/api/events") as response:
        pulses = events(response)
        first = next(pulses)
        study.add("note", "New")
        assert first[0] == "pulse"
        assert any(pulse != first for pulse in islice(pulses, 30))  # Heartbeats may come first.


def test_a_run_is_answered_at_once_and_its_text_follows_from_the_start(served, study, model_server):
    release = model_server.hold(delta(reasoning="Hm"), content("Hold."))
    run = served.api.post(f"/api/studies/{study.id}/runs", json={"prompt": "Ship?", "url": model_server.url}).json()
    assert run["state"] == "running"

    with served.api.stream("GET", f"/api/runs/{run['id']}/live") as response:
        arriving = events(response)
        _, first = next(arriving)
        release.set()
        *_, (last, ended) = arriving

    assert first[0] == ["thinking", "Hm", False]
    assert (last, ended["state"], ended["answer"]) == ("end", "completed", "Hold. The end.")
