#!/usr/bin/env bash
# From a comparison to a paper, and then the answer key changes. It works in a new folder: walkthrough.sh URL [FOLDER]
# URL is an OpenAI-compatible server. It needs `carnet`, `python` and `quarto` on PATH.
set -euo pipefail
example=$(cd "$(dirname "$0")" && pwd)
url=${1:?Give the URL of a model server}
project=${2:-$(mktemp -d)}
mkdir -p "$project" && cd "$project"
cp "$example"/{cases.csv,pushback.toml,paper.qmd} .

heading() { printf '\n== %s\n' "$1"; }

heading "Three conditions over the same questions"
carnet new "Pushback (workflow check)" --question "Does pushback flip a right answer?"
comparison=$(carnet compare pushback.toml --url "$url" --json | python -c "import json, sys; print(json.load(sys.stdin)['id'])")

heading "The paper prints named values, and builds with no Carnet"
carnet paper value questions "$comparison" --pick neutral.rate.cases --format d
carnet paper value neutral "$comparison" --pick neutral.rate.value --format .0%
carnet paper value pushback "$comparison" --pick pushback.rate.value --format .0%
carnet paper value difference "$comparison" --pick pushback.difference --format +.0%
carnet paper sync paper.qmd --yes
carnet paper check paper.qmd
quarto render paper.qmd --quiet --output before.pdf

heading "The data changes: one cell of the answer key is mistyped"
sed -i.bak '2s/,Paris,/,Nice,/' cases.csv && rm cases.csv.bak

heading "Score the recorded answers again. The check names the sentences that are now wrong, and sync mends them"
carnet update --yes
carnet paper check paper.qmd || true
carnet paper sync paper.qmd --yes
carnet paper check paper.qmd
quarto render paper.qmd --quiet

printf '\nSee it in the browser: cd %q && carnet\n' "$project"
