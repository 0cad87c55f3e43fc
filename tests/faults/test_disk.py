import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from faults.running import STRIDE, long_run, start_module
from faults.works import RECORDING, WORKS, digests, new_project, prepare
from support.commands import CARNET

# Root ignores permissions, unless it gives that power up.
AS_ANYONE = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def output_of(process):
    stdout, _ = process.communicate()
    assert process.returncode == 0
    return json.loads(stdout)


@linux_only
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    ("works", "stride"),
    [
        (["note", "attachment", "settings"], 1),
        (["run", "freeze", "redaction"], 17),
        *(long_run([work], STRIDE) for work in WORKS),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else None,
)
@pytest.mark.fault_run
def test_whichever_call_to_the_disk_goes_wrong_nothing_is_lost_and_the_cause_is_named(
    tmp_path, model_server, works, stride
):
    shim = tmp_path / "failing_disk.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", shim, Path(__file__).with_name("failing_disk.c"), "-ldl"], check=True
    )

    trials = start_module("each_call", tmp_path, model_server.url, stride, *works, env={"LD_PRELOAD": str(shim)})

    struck, wrong = output_of(trials).values()
    print(f"\n{' '.join(works)}: {struck}", *wrong, sep="\n")
    assert not wrong
    assert min(struck.values()) >= 3 or stride == STRIDE > 1  # A short work may lie between two strides.


@linux_only
@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_a_disk_that_is_really_full_is_still_read_and_takes_the_work_once_there_is_room(tmp_path, model_server):
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this user may not have mounts of their own")
    (tmp_path / "small").mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=16m none "$0" && exec "$@"', tmp_path / "small"]

    refusals = output_of(start_module("filling", tmp_path, model_server.url, *RECORDING, through=mounted))

    print(f"\n{refusals:,} refusals by a full file system")
    assert refusals >= len(RECORDING)


@pytest.fixture
def read_only(tmp_path):
    """A study that nobody may write to, and a way to run commands on it."""
    study = new_project(tmp_path / "sealed")
    study.entries()

    def run(*arguments):
        command = [*AS_ANYONE, CARNET, *arguments]
        env = os.environ | {"CARNET_STUDY": study.id}
        return subprocess.run(command, env=env, cwd=study.notebook.project, capture_output=True, text=True)

    def seal():
        subprocess.run(["chmod", "-R", "a-w", study.notebook.folder], check=True)

    yield study, seal, run
    subprocess.run(["chmod", "-R", "u+w", study.notebook.folder], check=True)


@pytest.mark.parametrize("index", ["behind", "missing"])
def test_a_read_only_notebook_reads_whole_and_refuses_a_write_by_name(read_only, index):
    study, seal, run = read_only
    latest = study.add("note", "Not yet indexed", cite=["cases.csv"])
    if index == "missing":
        shutil.rmtree(study.notebook.folder / "cache")
        shutil.rmtree(study.notebook.folder / "local")
    seal()
    before = digests(study.notebook)

    log, refused = run("log", "--json"), run("add", "note", "Refused")

    assert [(item["id"], item["citations"][0]["freshness"]) for item in json.loads(log.stdout)[:1]] == [
        (latest.id, "unchanged")
    ]
    assert refused.returncode == 1
    assert "Permission denied" in refused.stderr
    assert "Traceback" not in refused.stderr
    assert digests(study.notebook) == before


@pytest.mark.slow
@pytest.mark.parametrize("local", ["there", "missing"])
def test_on_a_read_only_notebook_every_reading_command_works_and_every_writing_one_says_why_not(
    read_only, model_server, local
):
    study, seal, run = read_only
    prepare(study, model_server.url, RECORDING)
    made = {work: WORKS[work](study, model_server.url).id for work in RECORDING}
    project, claim = study.notebook.project, study.hypothesis.id
    if local == "missing":
        shutil.rmtree(study.notebook.folder / "cache")
        shutil.rmtree(study.notebook.folder / "local")
    seal()
    before, sent = digests(study.notebook), len(model_server.completions)
    reads = ["log", "studies", "search earlier", "status", "verify", "jobs", "usage", "costs", "briefing", "reviews"]
    reads += [f"show {record}" for record in made.values()] + ["why copy.bin", f"wire {made['run']}", "comparisons"]
    reads += ["export --output all.zip", "export --output all.eln"]
    writes = ["new Refused", "add note Refused --cite cases.csv", f"use {study.id}", "attach cases.csv", f"pin {claim}"]
    writes += [f"run Go --url {model_server.url}", "exec -- touch ran", f"redact {claim} --yes", "prune --yes"]

    for read in reads:
        assert (done := run(*read.split())).returncode == 0, (read, done.stderr)
    for write in writes:
        done = run(*write.split())
        assert (done.returncode, "Permission denied" in done.stderr, "Traceback" in done.stderr) == (1, True, False), (
            write,
            done.stderr,
        )

    print(f"\n{len(reads)} commands read, and {len(writes)} were refused")
    assert (digests(study.notebook), len(model_server.completions)) == (before, sent)
    assert not (project / "ran").exists()
