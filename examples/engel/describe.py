"""Describe the sample, for the paper."""

import csv
import json
from pathlib import Path
from statistics import mean, median

households = list(csv.DictReader(Path("households.csv").read_text().splitlines()))
sample = {
    "households": len(households),
    "mean_income": mean(float(one["income"]) for one in households),
    "median_food": median(float(one["foodexp"]) for one in households),
}
Path("sample.json").write_text(json.dumps(sample))
