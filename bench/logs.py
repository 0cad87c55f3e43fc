"""Importing an Inspect log of 10,000 samples and showing its result, beside Inspect's `samples_df`."""

import json
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from bench.compare import INSPECT
from bench.harness import CARNET, Bench, Row, faster, medians, peer, timed

SAMPLES = 10_000
SMALL = Path(__file__).parent.parent / "tests/importers/samples/logs/inspect/small.eval"
# Inspect itself writes the log, from the samples of one that it ran.
ENLARGE = f"""
import sys
from inspect_ai.log import read_eval_log, write_eval_log

log = read_eval_log(sys.argv[1])
real, ids = log.samples, list(range({SAMPLES}))
log.samples = [real[id % len(real)].model_copy(update=dict(id=id, epoch=1, uuid=str(id))) for id in ids]
log.eval.dataset.sample_ids, log.eval.config.epochs, log.results.total_samples = ids, 1, len(ids)
write_eval_log(log, "large.eval")
"""
READ = "from inspect_ai.analysis import samples_df; print(len(samples_df('large.eval', full=True)))"


def measure(bench: Bench) -> Iterator[Row]:
    # Spelt otherwise, it gets an environment of its own, so that pandas does not slow the other benchmark's Inspect.
    python = peer(INSPECT.replace("-", "_"), "pandas", "pyarrow") / "python"
    bench.run(python, "-c", ENLARGE, SMALL)
    numbers = count()

    def import_and_show() -> None:
        (project := bench.scratch / f"project{next(numbers)}").mkdir()
        [found] = json.loads(bench.run(CARNET, "import", "../large.eval", "--json", cwd=project))["comparisons"]
        if f'"completed":{SAMPLES},' not in bench.run(
            CARNET, "comparisons", "show", found["id"], "--json", cwd=project
        ):
            raise RuntimeError("Not every sample came in.")

    ours, theirs = medians(timed(import_and_show), bench.command(python, "-c", READ, prints=str(SAMPLES)), rounds=3)
    yield faster(f"import {SAMPLES:,} samples, and show the result", ours, "`samples_df`, in full", theirs, goal=1)
