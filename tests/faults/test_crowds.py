"""Sixteen writers at once, four through each face, with readers and live pages."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from anyio.from_thread import start_blocking_portal
from faults.running import long_run, scaled
from faults.works import ACROSS_FEATURES, check, despite_others, prepare
from mcp import Client, StdioServerParameters
from playwright.sync_api import expect
from support.commands import CARNET
from support.on_disk import reopened


class Faces:
    """Each gives a function that writes an entry and returns what was acknowledged."""

    def __init__(self, study, carnet, served, stack):
        self.study, self.carnet, self.served, self.stack = study, carnet, served, stack
        self.claim = study.hypothesis.id

    def python(self):
        own = reopened(self.study)
        return lambda title: own.add("observation", title, supports=self.claim, cite=["flips.csv"]).id

    def command(self):
        options = ["--supports", self.claim, "--cite", "flips.csv", "--study", self.study.id]
        return lambda title: self.carnet.json("add", "observation", title, *options)["id"]

    def http(self):
        entry = {"kind": "observation", "supports": [self.claim], "cite": ["flips.csv"]}
        path = f"/api/studies/{self.study.id}/entries"
        return lambda title: self.served.api.post(path, json=entry | {"title": title}).raise_for_status().json()["id"]

    def mcp(self):
        env = os.environ | {"CARNET_STUDY": self.study.id}
        client = Client(StdioServerParameters(command=str(CARNET), args=["mcp"], cwd=self.carnet.project, env=env))
        portal = self.stack.enter_context(start_blocking_portal())
        self.stack.enter_context(portal.wrap_async_context_manager(client))

        def write(title):
            entry = {"kind": "observation", "title": title, "supports": [self.claim], "cite": ["flips.csv"]}
            result = portal.call(client.call_tool, "notebook", entry)
            assert not result.is_error, result.content
            return json.loads(result.content[0].text)["id"]

        return write


def keep_reading(read, finished):
    """What has been seen once is seen by every later read. Returns how many reads there were."""
    seen, reads = set(), 0
    while not finished.wait(0.05):
        now = read()
        assert seen <= set(now)
        assert len(now) == len(set(now))
        seen, reads = set(now), reads + 1
    return reads


@pytest.mark.parametrize(("by_each_face", "entries", "works"), [(1, 3, []), long_run(4, scaled(50), ACROSS_FEATURES)])
@pytest.mark.fault_run
def test_writers_through_every_face_at_once_are_all_seen_by_readers_and_live_pages(
    study, project, carnet, served, visit, context, model_server, by_each_face, entries, works
):
    (project / "flips.csv").write_text("n\n3\n")
    prepare(study, model_server.url, works)
    pages = [visit(tab=context.new_page()) for _ in range(2)]
    reader, finished, query = reopened(study), threading.Event(), {"q": "crowd", "limit": 1000}
    reads = [
        lambda: [item.id for item in reader.entries(kind="observation")],
        lambda: [hit["id"] for hit in served.api.get("/api/search", params=query).raise_for_status().json()],
    ]
    with ExitStack() as stack, ThreadPoolExecutor(4 * by_each_face + len(reads) + 1) as pool:
        faces = Faces(study, carnet, served, stack)
        writers = [face() for face in (faces.python, faces.command, faces.http, faces.mcp) * by_each_face]

        def write_all(number):
            return {writers[number](title): title for title in (f"Crowd {number}-{n}" for n in range(entries))}

        def work_meanwhile(own):
            return [despite_others(work, own, model_server.url) for work in works * (1 + entries // 10)]

        working = pool.submit(work_meanwhile, reopened(study))
        readers = [pool.submit(keep_reading, read, finished) for read in reads]
        try:
            saved = {id: title for some in pool.map(write_all, range(len(writers))) for id, title in some.items()}
            acknowledged = {item.id: item.digest for item in working.result() if item}
        finally:
            finished.set()
        read_count = sum(reading.result() for reading in readers)

    listed = study.entries(kind="observation")
    assert {item.id: item.title for item in listed} == saved
    assert study.hypothesis.counts.supports == len(writers) * entries
    last = study.add("note", "After the crowd") if works else listed[0]
    for page in pages:
        expect(page.locator(f'#records [data-record="{last.id}"]')).to_be_visible()
    check(study.notebook, acknowledged)
    print(f"\n{len(writers)} writers, {len(saved):,} entries, {read_count:,} reads")
