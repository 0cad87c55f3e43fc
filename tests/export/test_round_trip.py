import tempfile
from pathlib import Path

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support.transfers import empty_beside, exported, imported, stored

import carnet
from carnet.core.kinds import ENTRY_KINDS
from carnet.store.record import Author

texts = st.text(st.characters(codec="utf-8"), max_size=30)
titles = st.text(st.sampled_from('ab 雪é/\\"<#%.'), max_size=8).map("T{}".format)
steps = st.fixed_dictionaries(
    {
        "does": st.sampled_from([*ENTRY_KINDS[::3], "evidence", "correct", "comment", "archive", "redact", "attach"]),
        "study": st.integers(0, 1),
        "chat": st.sampled_from([None, "first", "second"]),
        "by": st.builds(Author, name=titles, role=st.sampled_from(["person", "agent"])),
        "target": st.integers(0, 20),
        "title": titles,
        "body": texts,
        "bytes": st.binary(min_size=1, max_size=20),
    }
)


def generated(project, story):
    project.mkdir()
    notebook = carnet.open(project)
    studies = [notebook.new_study(title, hypothesis=f"{title} holds") for title in "AB"]
    claims = [study.hypothesis.id for study in studies]
    entries = [notebook.acting_as(chat="first").study(studies[0].id).add("note", "It began").id]
    for step in story:
        study = notebook.acting_as(step["by"], chat=step["chat"]).study(studies[step["study"]].id)
        target, said = entries[step["target"] % len(entries)], (step["title"], step["body"])
        (project / "data.bin").write_bytes(step["bytes"])
        match step["does"]:
            case "evidence":
                claim = claims[step["target"] % 2]
                entries.append(study.add("observation", said[0], challenges=claim, cite="data.bin").id)
            case "correct" if not notebook.get(target).superseded_by:
                entries.append(study.add(notebook.get(target).kind, said[0], supersedes=target).id)
            case "comment":
                carnet.comment(study.notebook, target, " ".join(said))
            case "archive":
                carnet.archive(notebook, target)
            case "redact":
                notebook.redact(target)
            case "attach":
                carnet.attach(study, "data.bin", name=said[0], on=target)
            case kind if kind in ENTRY_KINDS:
                entries.append(study.add(kind, said[0], body=said[1], on=target).id)
    return notebook


def standing(item):
    return item.at, item.by, item.digest, item.body, item.superseded_by, item.archived, getattr(item, "status", None)


@settings(max_examples=12, phases=[Phase.generate], suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(steps, min_size=3, max_size=12), st.sampled_from(["folder", "eln"]), st.sampled_from(["folder", "eln"]))
def test_a_chat_then_a_study_then_the_whole_notebook_arrive_as_they_were_written(story, format, format_of_parts):
    with tempfile.TemporaryDirectory() as folder:
        source = generated(Path(folder).resolve() / "project", story)
        target = empty_beside(source)
        for scope, chat in ((source, "first"), (source.study(source.studies()[0].id), None)):
            imported(target, exported(scope, format_of_parts, chat=chat, include=[one.id for one in source.studies()]))
            for item in target.entries(archived=True):
                assert standing(item) == standing(source.get(item.id))

        whole = exported(source, format)
        imported(target, whole)

        assert stored(target.folder) == stored(source.folder)
        assert target.verify() == source.verify()
        assert imported(target, whole).added == 0
