"""A real Rscript, observed as it is where there is no strace."""

import pytest
from support.steps import RAW, needs_r, write

import carnet as library

pytestmark = needs_r

SCRIPT = """
    pdf(); dev.off() -> n; plot(1); invisible(dev.off())
    source("R/help ers.R")
    scores <- read.csv("raw.csv")
    load("old.RData"); model <- readRDS("model.rds")
    notes <- readLines(one <- file("notes.txt")); more <- read.table(gzfile("more.txt"))
    dir.create("out")
    write.csv(scores, "out/clean.csv"); saveRDS(scores, "out/clean.rds")
    writeLines("replaced", other <- file("replaced.txt"))
    cat("more\\n", file = "log.txt", append = TRUE)
    for (device in c("pdf", "png", "svg")) { get(device)(paste0("out/plot.", device)); plot(1:3); dev.off() }
    sums <- parallel::mclapply(c("a.txt", "b.txt"), scan, quiet = TRUE, mc.cores = 2)
    cat(tryCatch(readLines(stop("mine")), error = conditionMessage))
"""


@pytest.mark.parametrize("flags", ["", "--vanilla"])
def test_the_usual_readers_writers_and_devices_are_seen_even_under_a_shell(study, project, flags):
    read = {"raw.csv": RAW, "R/help ers.R": "f <- 1", "fit.R": SCRIPT}
    read |= dict.fromkeys(["notes.txt", "more.txt", "log.txt", "a.txt", "b.txt"], "1\n")
    write(project, read | {"replaced.txt": "old", "unread.csv": ""})
    library.execute(
        study, ["Rscript", "-e", "x <- 1; save(x, file = 'old.RData'); saveRDS(x, 'model.rds')"], trace=False
    )

    step = library.execute(study, ["sh", "-c", f"Rscript {flags} fit.R"], trace=False)

    assert (step.state, step.output) == ("completed", "mine")
    assert {edge.path: edge.how for edge in step.inputs} == dict.fromkeys([*read, "old.RData", "model.rds"], "observed")
    made = [f"out/{name}" for name in ("clean.csv", "clean.rds", "plot.pdf", "plot.png", "plot.svg")]
    assert {edge.path: edge.how for edge in step.outputs} == dict.fromkeys(
        [*made, "Rplots.pdf", "replaced.txt", "log.txt"], "observed"
    )
    assert next(edge.size for edge in step.inputs if edge.path == "log.txt") == 2  # As it was before R wrote.
    assert "stats" in step.environment.interpreters[0].packages
    assert not step.inputs_complete
