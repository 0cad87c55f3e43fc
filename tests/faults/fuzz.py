"""Coverage-guided fuzzing of one parser: python -m faults.fuzz NAME FOLDER [libFuzzer's options]

The corpus stays in FOLDER, and so does the input of each crash, which `python -m faults.fuzz NAME FOLDER FILE` repeats.
"""

import logging
import os
import random
import sys
import tempfile
from pathlib import Path
from pkgutil import resolve_name

import atheris

name, folder, *options = sys.argv[1:]
home = tempfile.TemporaryDirectory()
os.environ["CARNET_HOME"] = home.name
Path(home.name, "settings.toml").write_text("scan_ports = []\n")
logging.disable()

with atheris.instrument_imports(include=["carnet"]):
    from faults.parsers import PARSERS, stream_seeds

    from carnet.features.importers.importer import READERS

    PARSERS[name](bytes(3))  # Carnet imports much of itself on first use.
    for reader in READERS:
        resolve_name(reader)

corpus = Path(folder, name)
corpus.mkdir(parents=True, exist_ok=True)
seeds = stream_seeds() if name == "stream" else [random.Random(number).randbytes(10) for number in range(50)]
for number, seed in enumerate(seeds):
    (corpus / f"seed-{number}").write_bytes(seed)
inputs = [] if any(not option.startswith("-") for option in options) else [str(corpus)]
longest = 2000 if name == "stream" else 34
atheris.Setup(
    [sys.argv[0], f"-artifact_prefix={folder}/{name}-", f"-max_len={longest}", "-timeout=60", *options, *inputs],
    PARSERS[name],
)
atheris.Fuzz()
