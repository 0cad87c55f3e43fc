"""Random pipelines, and an oracle that knows their true graph and nothing of Carnet."""

import sys
from collections import defaultdict
from typing import NamedTuple

POOL = """\
import multiprocessing, sys
def work(pair):
    open(pair[0], "w").write(pair[0] + "\\n" + open(pair[1]).read())
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(work, zip(sys.argv[1::2], sys.argv[2::2]))
"""
# Each output starts with its own name, so no two hold the same bytes. A raw file's comments are no part of a `filter`.
SHAPES = {
    "redirect": "echo {out} > {out}; cat {ins} >> {out}",
    "stdin": "sed '1i {out}' < {first} > {out}",
    "pipe": "echo {out} | cat - {ins} | sort -s -k9 > {out}",
    "filter": "echo {out} | cat - {ins} | grep -v '^#' > {out}",
    "loop": 'echo {out} | cat - {ins} | while read -r line; do echo "$line"; done > {out}',
    "argument": 'text=$(cat {ins}); /bin/echo {out} "$text" > {out}',
    "temporary": "cat {ins} > {tmp}; sed '1i {out}' {tmp} > {tmp}.new; rm {tmp}; mv {tmp}.new {out}",
    "fifo": "mkfifo {tmp}; cat {ins} > {tmp} & sed '1i {out}' {tmp} > {out}; rm {tmp}",
    "xargs": "echo {ins} | xargs -P2 -n1 sh -c 'cp $0 {tmp}-${{0##*/}}'; sed '1i {out}' {tmp}-* > {out}; rm {tmp}-*",
    "glob": "sed '1i {out}' raw/*.csv > {out}",
    "in place": "head -1 {out} | cat - {ins} > {tmp}; cat {tmp} > {out}",
    "pool": f"{sys.executable} -S pool.py {{pairs}}",
}
DRIVERS = ("steps", "script", "make")


class Rule(NamedTuple):
    shape: str
    outputs: list[str]
    inputs: list[str]
    line: str


class Made(NamedTuple):
    """What fed a version: each file as it was, and the raw files that there were if the folder was listed."""

    files: dict[str, str]
    listed: frozenset[str] | None = None


class Pipeline:
    def __init__(self, random, project, scratch, driver):
        self.project, self.driver, self.rules = project, driver, []
        self.true, self.seeming = {}, {}
        """By version: what fed it, and all that system calls cannot tell from that."""
        self.versions = defaultdict(list)
        for folder in ("raw", "out"):
            (project / folder).mkdir()
        files = [f"raw/{name}.csv" for name in "abc"]
        for name, text in {**{name: f"{name} 0\n" for name in files}, "pool.py": POOL}.items():
            self.write(name, text)
        for number, shape in enumerate(random.sample(list(SHAPES), 5)):
            inputs = random.sample(files, {"stdin": 1, "pool": 2, "glob": 0}.get(shape, random.randint(1, 2)))
            outputs = [f"out/{number}{letter}.txt" for letter in ("ab" if shape == "pool" else "a")]
            words = {"out": outputs[0], "ins": " ".join(inputs), "first": "".join(inputs[:1])}
            pairs = " ".join(map(" ".join, zip(outputs, inputs, strict=False)))
            line = SHAPES[shape].format(**words, pairs=pairs, tmp=scratch / f"t{number}")
            self.rules.append(Rule(shape, outputs, inputs, f"echo ran {number}; {line}"))
            if shape == "in place":
                (project / outputs[0]).write_text(f"{outputs[0]}\n")
            files += outputs
        self.outputs = files[3:]
        self.script = {"script": "run.sh", "make": "Makefile"}.get(driver)
        if self.script:
            self.write(
                self.script, self._makefile() if driver == "make" else "".join(f"{r.line}\n" for r in self.rules)
            )

    def _makefile(self):
        text = f"all: {' '.join(self.outputs)}\n"
        for rule in self.rules:
            needs = " ".join(rule.inputs) or "$(wildcard raw/*.csv) raw"
            text += f"{' '.join(rule.outputs)} &: {needs}\n\t@{rule.line.replace('$', '$$')}\n"
        return text

    def write(self, name, text):
        self.versions[name].append(text)
        (self.project / name).write_text(text)

    def now(self, name):
        path = self.project / name
        if path.is_dir():
            return tuple((f"{name}/{file.name}", file.read_text()) for file in sorted(path.iterdir()))
        return path.read_text() if path.exists() else None

    def raw(self):
        return frozenset(f"raw/{path.name}" for path in self.project.glob("raw/*.csv"))

    def ran(self, printed):
        """Take note of a step, which says which rules it ran."""
        carried, has_listed = set(), self.driver == "make"
        for rule in (rule for number, rule in enumerate(self.rules) if f"ran {number}" in printed):
            inputs, is_glob = rule.inputs or sorted(self.raw()), rule.shape == "glob"
            has_listed |= is_glob
            for place, output in enumerate(rule.outputs):
                fed = [inputs[place], "pool.py"] if rule.shape == "pool" else inputs
                # Workers of one pool may have heard each other, and a shell may use whatever it once had.
                seeming = {*fed, *inputs, *carried, *filter(None, [self.script])}
                version = output, self.now(output)
                self.true[version] = Made({name: self.now(name) for name in fed}, self.raw() if is_glob else None)
                self.seeming[version] = Made({n: self.now(n) for n in seeming}, self.raw() if has_listed else None)
            if self.driver == "script" and rule.shape == "argument":
                carried.update(inputs)

    def moved(self, graph, name, cited):
        """Each file beneath this version that is not as it was, with what it holds now."""
        found, reached = set(), [(name, cited), *(cited if isinstance(cited, tuple) else ())]
        for version in reached:
            is_in_the_folder = (
                isinstance(cited, tuple) and version in cited and version not in reached[len(cited) + 1 :]
            )
            if self.now(version[0]) != version[1] and not is_in_the_folder:
                found.add((version[0], self.now(version[0])))
            if made := graph.get(version):
                reached += made.files.items()
                found |= {(new, self.now(new)) for new in (self.raw() - made.listed if made.listed else ())}
        return found
