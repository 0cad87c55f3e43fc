"""The evidence map in a study's HTML export."""

import re
from html import unescape

from support.private import ignore
from support.steps import RAW, pipeline, write

import carnet as library


def exported(study, tmp_path, **options):
    """The document without its map, and the map's nodes, each with the id that it leads to."""
    html = library.export(study, tmp_path / "study.html", overwrite=True, **options).path.read_text()
    [section] = re.findall(r'<section id="map".*?</section>', html, re.S)
    nodes = re.findall(r'<a href="#(\w+)" class="node.*?<span>(.*?)</span>', section, re.S)
    return html.replace(section, ""), section, {unescape(title): id for id, title in nodes}


def test_it_has_the_overviews_nodes_and_each_leads_to_its_record(study, project, tmp_path):
    clean, plot, finding = pipeline(study)
    (project / "raw.csv").write_text(RAW + RAW.splitlines()[-1] + "\n")
    for number in range(12):
        study.add("observation", f"<b>Also</b> {number}", supports=study.hypothesis.id)

    rest, section, nodes = exported(study, tmp_path)

    assert nodes.keys() == {node.title for node in library.evidence_map(study).nodes}
    assert [nodes[name] for name in ("raw.csv", plot.title, "figure.svg")] == [clean.id, plot.id, finding.id]
    assert all(f'id="{id}"' in rest for id in nodes.values())
    assert ("Needs review" in section, "<b>Also" in section) == (True, False)


def test_it_names_nothing_that_the_export_holds_back(study, notebook, project, tmp_path):
    ignore(project)
    write(project, {"secret-cohort.csv": "n\n4\n", "open.csv": "n\n5\n"})
    other = notebook.new_study("Private work")
    theirs = other.add("observation", "Kestrels hover", cite="secret-cohort.csv", supports=study.hypothesis.id)
    key = "sk-ant-api03-" + "x7Qp2Lm9" * 12
    study.add("observation", f"With {key}", cite="open.csv", challenges=study.hypothesis.id)

    rest, section, nodes = exported(study, tmp_path)

    assert not [word for word in ("Kestrels", "secret-cohort", key[:30]) if word in section]
    assert nodes["Held-back observation"] == theirs.id
    assert "open.csv" in nodes
    assert all(title in unescape(rest) for title in nodes)
    assert {"Kestrels hover", "secret-cohort.csv"} <= exported(study, tmp_path, include=other.id)[2].keys()
