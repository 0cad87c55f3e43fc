"""Checking cited files beside DVC, and what recording a step adds to a command."""

import sys
from collections.abc import Iterator
from pathlib import Path

import carnet
from bench.harness import CARNET, Bench, Row, faster, medians, peer, within
from bench.texts import texts

DVC = "dvc==3.68.*"
CITED, AROUND, READ = 1_000, 10_000, 50_000
READ_ALL = "import glob; print(sum(bool(open(name).read()) for name in glob.glob('data/*/*.txt')))"


def measure(bench: Bench) -> Iterator[Row]:
    dvc = peer(DVC) / "dvc"
    ours, theirs = (project_with(bench, name, CITED) for name in ("cited", "tracked"))
    study = carnet.open(ours).new_study("Cited files")
    for path in sorted(ours.glob("data/*/*")):
        study.add("observation", f"About {path.name}", cite=[path])
    bench.run(dvc, "init", cwd=theirs)
    bench.run(dvc, "add", "data", cwd=theirs)
    times = medians(
        bench.command(CARNET, "status", cwd=ours, prints=f"{CITED:,}"),
        bench.command(dvc, "status", cwd=theirs, prints="up to date"),
    )
    yield faster(f"`carnet status`, {CITED:,} unchanged cited files", times[0], "`dvc status`", times[1], goal=2)

    project = project_with(bench, "steps", AROUND)
    bench.run("git", "add", ".", cwd=project)
    bench.run(
        "git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "commit", "-m", "Data", cwd=project
    )
    bench.run(CARNET, "new", "Steps", cwd=project)
    added, traced, hooked = medians(
        bench.command(CARNET, "add", "note", "A note", cwd=project),
        bench.command(CARNET, "exec", "--json", "--", "true", cwd=project, prints='"state":"completed"'),
        bench.command(CARNET, "exec", "--json", "--no-trace", "--", "true", cwd=project, prints='"audit-hook"'),
    )
    for option, cost in [("", traced), (" --no-trace", hooked)]:
        yield within(
            f"`carnet exec{option} -- true` among {AROUND:,} files in git", cost, "`carnet add`", added, goal=2
        )

    project, script = project_with(bench, "many", READ), [sys.executable, "-c", READ_ALL]
    bench.run(CARNET, "new", "Many files", cwd=project)
    recorded, bare = medians(
        bench.command(CARNET, "exec", "--", *script, cwd=project, prints=str(READ)),
        bench.command("strace", "-f", "-o", bench.scratch / "calls.txt", "-e", "trace=%file", *script, cwd=project),
        rounds=3,
    )
    work = f"`carnet exec` of a script that reads {READ:,} small files, the second time"
    yield within(work, recorded, "`strace -f -e trace=%file`", bare, goal=1.3)


def project_with(bench: Bench, name: str, files: int) -> Path:
    """A git repository with that many files of about 1 KB, a hundred to a folder."""
    project = bench.scratch / name
    for number, (_, body) in enumerate(texts(files)):
        path = project / "data" / str(number // 100) / f"{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(body)
    bench.run("git", "init", cwd=project)
    return project
