"""The places in shared pages that features fill."""

import re
import subprocess
import sys
from pathlib import Path

from carnet.web.slots import blocks_by_slot
from carnet.web.templating import templates

WITHOUT = """
import sys
import carnet.features

gone, folder = sys.argv[1].split(), sys.argv[2]
carnet.features.NAMES[:] = [name for name in carnet.features.NAMES if name not in gone]

import re
from starlette.testclient import TestClient
from carnet.web.server import create_app
from carnet.web.guards import Secrets

secrets = Secrets()
app = create_app(carnet.open(folder), secrets)
client = TestClient(app, base_url="http://127.0.0.1:7171", headers={"Authorization": f"Bearer {secrets.token}"})
waiting, seen = ["/"], {"/"}
while waiting:
    answer = client.get(path := waiting.pop())
    print(answer.status_code, path)
    linked = re.findall(r'(?:href|src)="(/[^"?#]*)', answer.text)
    imported = ["/static/" + name for name in re.findall(r'^import .*"\\./(.+)";', answer.text, re.M)]
    waiting += {*linked, *imported} - seen
    seen.update(waiting)
"""


def test_every_block_fills_a_slot_that_a_page_has():
    sources = "".join(
        path.read_text() for folder in templates.loader.searchpath for path in Path(folder).rglob("*.html")
    )
    assert set(blocks_by_slot(templates)) == set(re.findall(r"""\bslot\(["'](\w+)""", sources))


def test_without_the_leaf_features_no_link_script_or_style_is_missing(study, project):
    study.add("hypothesis", "It holds")
    leaves = "analyze chat importers package sharing stress voice drafts briefing demo"
    crawl = subprocess.run([sys.executable, "-c", WITHOUT, leaves, project], capture_output=True, text=True)
    assert crawl.returncode == 0, crawl.stderr
    answers = crawl.stdout.splitlines()
    assert {"200 /exchange", "200 /static/prompt-form.js"} <= set(answers)
    assert [answer for answer in answers if not answer.startswith("200") or "voice" in answer] == []
