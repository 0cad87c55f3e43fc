#!/usr/bin/env bash
# From plan to step to finding to stress test to paper, and then the data changes. It works in a new folder: walkthrough.sh [FOLDER]
# It needs `carnet`, `pdflatex`, and a `python` with statsmodels and matplotlib, on PATH.
set -euo pipefail
example=$(cd "$(dirname "$0")" && pwd)
project=${1:-$(mktemp -d)}
mkdir -p "$project" && cd "$project"
cp "$example"/{fetch.py,fit.py,describe.py,plan.toml,vary.py,choices.toml,paper.tex} .

field() { python -c "import json, sys; print(json.load(sys.stdin)$1)"; }
heading() { printf '\n== %s\n' "$1"; }

heading "A question, the data, and a plan that is frozen before the analysis"
claim=$(carnet new "Engel's law (workflow check)" --question "Do richer households spend less of their income on food?" \
  --hypothesis "The share spent on food falls as income rises" --json | field "['hypothesis']['id']")
carnet exec -- python fetch.py
carnet plan freeze "$claim" --file plan.toml --yes

heading "An observed step, and the finding that rests on it"
step=$(carnet exec --json -- python fit.py | field "['id']")
bearing=$(python -c "import pandas; print('supports' if pandas.read_csv('elasticity.csv').high[0] < 1 else 'inconclusive')")
finding=$(carnet add observation "The estimated elasticity of food spending" --body "$(printf '```\n%s\n```' "$(cat elasticity.csv)")" \
  "--$bearing" "$claim" --cite households.csv --cite elasticity.csv --cite share.png \
  --execution completed --executed-by "$step" --json | field "['id']")
carnet why share.png

heading "Does it survive other reasonable choices?"
carnet stress "$claim" --script vary.py --specs choices.toml --metric elasticity --null-value 1 --yes

heading "The paper prints named values, and builds with no Carnet"
carnet exec -- python describe.py
carnet paper value households sample.json --pick households --format ,d
carnet paper value median_food sample.json --pick median_food --format .0f
carnet paper value mean_income sample.json --pick mean_income --format .0f
carnet paper value elasticity elasticity.csv --pick elasticity --format .2f
carnet paper value low elasticity.csv --pick low --format .2f
carnet paper value high elasticity.csv --pick high --format .2f
carnet paper sync paper.tex --yes
carnet paper check paper.tex
pdflatex -interaction=batchmode -halt-on-error -jobname=before paper.tex

heading "The data changes: one income is mistyped"
sed -i.bak '2s/^420.16/4201.6/' households.csv && rm households.csv.bak
carnet status
carnet diff "$finding" households.csv

heading "The step runs again, from the bytes that it read"
carnet rerun "$step" --yes

heading "Update the results. The check names the sentences that are now wrong, and sync mends them"
carnet update --yes
carnet paper check paper.tex || true
carnet paper sync paper.tex --yes
carnet paper check paper.tex
pdflatex -interaction=batchmode -halt-on-error paper.tex

printf '\nSee it in the browser: cd %q && carnet\n' "$project"
