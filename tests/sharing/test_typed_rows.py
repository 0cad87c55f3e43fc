"""Rows of a private table that are pasted into what someone writes."""

import copy
import json
import sqlite3
import subprocess
import zipfile
from contextlib import closing

import openpyxl
import polars
import pytest
from pydantic import TypeAdapter, ValidationError
from support.cards import CARDS, write_card_files
from support.on_disk import commit
from support.plans import PLAN
from support.private import git, private  # noqa: F401
from support.steps import PYTHON, write

import carnet as library
from carnet.core import row_search, searched_data
from carnet.core.cards.saving import AnyCard
from carnet.store.record import Author

pytestmark = pytest.mark.usefixtures("private")
HEADER = "nest_id,lat,landowner,habitat,edge_m,fledged"
ROW = "NST7030,52.774828,Max Zqmarkdson,Wood,316.0,1"
TICKET = (
    "TKT90007,Zelda Zqmarkdson,zelda@example.org,I was charged twice at the Zqmarkdson store and that is bad,billing"
)
PAY = "EMP7701,Elke Zqmarkdson,Sales,F,12,58132.54,1999,none"
NAMES = "\n".join(f"{n},{name} Zqmarkdson,x" for n, name in enumerate(["Ann", "Bea", "Cem", "Dan", "Eva"]))
OTHER = "NST7029,52.776683,Ida Zqmarkrson,Scrub,211.6,0"


@pytest.fixture(autouse=True)
def nests(project, private):  # noqa: F811
    write(
        project,
        {"data/nests.csv": f"{HEADER}\n{OTHER}\n{ROW}\n", "data/run.log": "Started\nError in fit: 3,4 failed\n"},
    )


def exported(study, **options):
    path = study.notebook.project.parent / f"{len(options)}.json"
    library.export(study, path, **options)
    return path.read_text()


def as_a_workbook(rows, path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Nests")
    sheet.sheet_state = "hidden"
    for row in (rows.columns, *rows.rows()):
        sheet.append(row)
    book.save(path)


def as_a_database(rows, path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"create table nests ({HEADER})")
        database.executemany("insert into nests values (?, ?, ?, ?, ?, ?)", rows.rows())


SAVED_AS = {
    "csv": polars.DataFrame.write_csv,
    "xlsx": as_a_workbook,
    "parquet": polars.DataFrame.write_parquet,
    "feather": polars.DataFrame.write_ipc,
    "sqlite": as_a_database,
    "tsv": lambda rows, path: path.write_text("a\tb\n" * 3_000 + rows.write_csv(separator="\t")),
}


@pytest.fixture(params=SAVED_AS)
def in_each_format(request, project, monkeypatch):
    """The rows of the `tsv` lie past what is searched."""
    monkeypatch.setattr(searched_data, "_SEARCHED_BYTES", 20_000)
    rows = polars.read_csv(project / "data/nests.csv")
    (project / "data/nests.csv").unlink()
    SAVED_AS[request.param](rows, project / f"data/nests.{request.param}")


@pytest.mark.usefixtures("in_each_format")
def test_a_pasted_row_stays_however_it_is_laid_out(study):
    layouts = [
        f"{OTHER}\n{ROW}",
        f"It is `{ROW}`",
        json.dumps(dict(zip(HEADER.split(","), ROW.split(","), strict=True)), indent=2),
        "\n".join(map("{:12}{}".format, HEADER.split(","), ROW.split(","))),
        "1  NST7030  52.77483  Max Zqmarkdson  ...  1",
        f"The bad row was {ROW}. I dropped it.",
        f"It read “{ROW}”, which cannot be.",
        ROW.replace(",", "\t"),
        ROW.replace(",", ", "),
        "| NST7030 | 52.774828 | Max Zqmarkdson | Wood | 316 | 1 |",
        "30 NST7030 52.774828 Max Zqmarkdson    Wood  316.00       1",
        str(dict(zip(HEADER.split(","), ROW.split(","), strict=True))),
    ]
    notes = [study.add("note", "A data error", body=text) for text in layouts]
    assert not leaks({"json": exported(study)})
    assert "Zqmarkdson" in exported(study, include=[notes[0].id])


@pytest.mark.usefixtures("in_each_format")
def test_results_go_whatever_format_the_data_has(study):
    results = [
        "habitat,n,mean\nWood,316,0.61\nScrub,211,0.40",
        "| habitat | edge_m |\n| --- | --- |\n| Wood | 316.0 |",
        "In 2024 300 nests failed: F(1,38) = 4.5, 95% CI [0.31,0.53], of 1,204,500 visits.",
        "habitat,season,n\nWood,spring,31\nScrub,spring,21",
        "Residuals:\n    Min      1Q  Median\n-9521.3 -3012.1   118.4\nedge  1.2e-03 < 2e-16 ***\n"
        "F-statistic: 12.3 on 3 and 116 DF,  p-value: 4.1e-07",
        "Reverse-scored items: Q1,Q4,Q7,Q9",
        'We sent {"temperature": 0.7, "seed": 1}',
    ]
    for text in results:
        study.add("note", "Counts", body=text)
    assert "may repeat" not in exported(study)


def test_git_gets_no_pasted_row_from_a_command_an_agent_or_a_pipe(study, project):
    library.approve(study.notebook, library.share(study.notebook))
    words = [PYTHON, "-m", "carnet", "comment", study.hypothesis.id, ROW]
    told = subprocess.run(words, cwd=project, text=True, capture_output=True, check=True).stderr
    piped = f"We think that this row is wrong, as {ROW} lies in the river."
    words = [PYTHON, "-m", "carnet", "add", "note", "Piped", "--body", "-"]
    subprocess.run(words, cwd=project, input=piped, text=True, capture_output=True, check=True)
    study.notebook.acting_as(Author(name="codex", role="agent")).study(study.id).add("note", "Seen", body=ROW)
    study.add("note", "Plain", body="a,b\n1,Harmless")

    assert ("Zqmark" in (lines := staged(project)), "Harmless" in lines) == (False, True)
    assert "data/nests.csv" in told
    assert "kept out of git" in told


def leaving(study, finding):
    """By way of leaving, all that goes."""
    project, found = study.notebook.project, {}
    for form in ("md", "json", "html", "zip", "eln"):
        library.export(study, project.parent / f"out.{form}")
    library.package(study.notebook, finding.id, output=project.parent / "out.package", yes=True)
    for path in project.parent.glob("out.*"):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                found[path.suffix] = "".join(name + archive.read(name).decode("latin-1") for name in archive.namelist())
        else:
            found[path.suffix] = path.read_text()
    return found


def leaks(found):
    return {way: text[: text.index("Zqmark") + 20][-200:] for way, text in found.items() if "Zqmark" in text}


def staged(project):
    git(project, "add", "--all")
    return subprocess.run(["git", "diff", "--cached"], cwd=project, capture_output=True, text=True, check=True).stdout


def with_a_row_in_each_field(card):
    """Copies of a card, one for each field of its schema that takes a row as text."""
    adapter = TypeAdapter(AnyCard)
    whole = adapter.validate_python(card).model_dump(mode="json")

    def places(value, path):
        for key, one in value.items() if isinstance(value, dict) else enumerate(value[:1]):
            if isinstance(one, dict | list) and one:
                yield from places(one, (*path, key))
            elif key not in ("path", "artifact"):
                yield (*path, key), [ROW] if one == [] else ROW

    for (*path, last), text in places(whole, ()):
        changed = inner = copy.deepcopy(whole)
        for key in path:
            inner = inner[key]
        inner[last] = text
        try:
            yield adapter.validate_python(changed)
        except ValidationError:
            continue


@pytest.mark.parametrize("kind", CARDS)
def test_a_row_stays_in_whichever_field_of_a_card(study, project, kind):
    write_card_files(project)
    library.approve(study.notebook, library.share(study.notebook))
    cards = [library.save_card(study, card).id for card in with_a_row_in_each_field(CARDS[kind])]
    assert len(cards) > 2
    assert not leaks({"git": staged(project)})
    assert not leaks(leaving(study, study.add("observation", "Found", results=cards)))


def test_a_card_with_a_row_in_its_summary_keeps_its_numbers(study):
    card = library.save_result(study, "Gain", estimate=0.4321, interval=[0.1, 0.7], summary=f"Without {ROW}")
    found = leaving(study, study.add("observation", "Found", results=[card.id]))
    assert not leaks(found)
    assert all("0.432" in text and "Held back" in text for text in found.values())
    assert "Zqmarkdson" in exported(study, include=[card.id])


def test_a_row_stays_in_whatever_else_is_written(notebook, project):
    study = notebook.new_study(ROW, question=ROW, hypothesis=ROW)
    write(project, {"cases.csv": "a\n1\n", "paper.md": "We find it. <!-- carnet: zzzzzzzz -->\n"})
    claim = study.hypothesis.id
    plan = {name: ROW if name not in ("datasets", "intent", "prior_exposure") else one for name, one in PLAN.items()}
    frozen = library.approve(notebook, library.draft_plan(notebook, claim, plan))
    library.deviate(notebook, frozen.id, "model", actual=ROW, reason=ROW, timing="unknown")
    finding = study.add("observation", ROW, body=ROW, limitations=ROW, supports=[claim], cite="cases.csv")
    library.comment(notebook, finding.id, ROW)
    library.attach(study, "cases.csv", body=ROW, on=finding.id)
    write(project, {"cases.csv": "a\n2\n"})
    library.approve(notebook, library.accept(notebook, finding.id, ROW))
    notebook.redact(study.add("note", "Wrong").id, reason=ROW)
    library.rename(study, OTHER)
    library.paper.dismiss(notebook, "paper.md", library.paper.check(notebook, "paper.md").problems[0].key, reason=ROW)
    library.export(notebook, project.parent / "out.all", format="json")
    assert not leaks(leaving(study, finding))


def test_an_export_names_the_records_that_it_holds_back(study, carnet, tmp_path):
    notes = [study.add("note", "A data error", body=ROW) for _ in range(9)]
    done = carnet("export", "--output", str(tmp_path / "out.md"))
    assert all(note.id[:8] in done.stdout + done.stderr for note in notes)


@pytest.mark.parametrize(
    ("row", "typed"),
    [
        ("Zqmarkdson,1953-07-23,27.59875359854124", "0  Zqmarkdson 1953-07-23 00:00:00  27.598754"),
        ("P1001,Ann Zqmarkdson,Hill,2011-03-04,9,7.5,41", "61  Ann Zqmarkdson  2011-03-04   41"),
        (TICKET, TICKET.replace(",", ", ")),
        (TICKET, "Ticket TKT90007 from Zelda Zqmarkdson (zelda@example.org) is about billing."),
        (TICKET, "It failed on “charged twice at the Zqmarkdson store”, oddly."),
        (PAY, "name,salary\nElke Zqmarkdson,58132.54"),
        (PAY, "Elke Zqmarkdson: 58132.54"),
        (PAY, "Elke Zqmarkdson 12 Sales F none"),
        (PAY, "Elke Zqmarkdson earns €58,132.54."),
        (TICKET, "> I was charged twice at the Zqmarkdson store"),
        (NAMES, "\n".join(f"- {row.split(',')[1]}" for row in NAMES.splitlines())),
        (PAY, "| Elke Zqmarkdson | 58,132.54 |"),
        (f"Zqmarkdson{PAY}", "ZqmarkdsonEMP7701,58132.54"),
        ("Zqmarkdson1001,555-0101", "Zqmarkdson1001,555-0101"),
        ("Zqmarkdson12,4,Wood,316,0,far", "Odd: 2 Zqmarkdson12 Wood  316, so ask her"),
    ],
)
def test_a_row_stays_as_a_program_prints_it(study, project, row, typed):
    write(project, {"data/more.csv": f"who,what,how\n{row}\n"})
    study.add("note", "Seen", body=typed)
    assert "Zqmarkdson" not in exported(study)


def test_a_row_stays_whose_file_is_ignored_later(study, project):
    library.approve(study.notebook, library.share(study.notebook))
    write(project, {"late/list.csv": "id,name\nCT1001,Ann Zqmarkdson\n"})
    note = study.add("note", "Early", body="CT1001,Ann Zqmarkdson")

    write(project, {"late/.gitignore": "*.csv\n"})

    with pytest.raises(AssertionError, match=note.id[:8]):
        commit(project)
    assert "Zqmarkdson" not in exported(study)
    assert "Zqmarkdson" in exported(study, include=["late"])


def test_a_row_in_a_prompt_stays(study, model_server):
    library.run(study, f"What is wrong with {ROW}?", title="Asked", url=model_server.url)
    assert "Zqmarkdson" not in exported(study)


def test_a_row_stays_whose_file_is_gone(study, project):
    study.add("observation", "Nests", cite="data/nests.csv")
    (project / "data/nests.csv").unlink()
    study.add("note", "Dropped", body=ROW)
    assert "Zqmarkdson" not in exported(study)


def test_a_typed_password_stays_masked_once_it_has_left_its_file(study, project):
    write(project, {".env": "DB_PASSWORD=Tr0ubZqmarkpw9x\n"})
    study.add("note", "Access", body="I logged in with Tr0ubZqmarkpw9x today")
    (project / ".env").unlink()

    assert not leaks(leaving(study, study.add("observation", "Found")))
    assert "I logged in with [key removed] today" in exported(study)
    with pytest.raises(library.CarnetError, match="Likely secrets"):
        library.share(study.notebook)


def test_a_row_stays_that_was_corrected_before_it_was_pasted(study, project):
    study.add("observation", "Nests", cite="data/nests.csv")
    write(project, {"data/nests.csv": f"{HEADER}\n{OTHER}\n"})
    study.add("note", "Dropped", body=ROW)
    assert "Zqmarkdson" not in exported(study)


@pytest.mark.parametrize(
    "text",
    [
        HEADER,
        "habitat,nests,fledged\nWood,316,1\nScrub,211,0",
        "| habitat | edge_m |\n| --- | --- |\n| Wood | 316.0 |",
        "Error in fit: 3,4 failed",
    ],
)
def test_a_table_that_repeats_no_row_goes(study, text):
    study.add("note", "Counts", body=f"{text}\n\nKept-Whole")
    assert "Kept-Whole" in exported(study)


def test_a_sentence_goes_that_names_a_case_and_quotes_something_else(study, project):
    write(project, {"data/more.csv": f"id,who,mail,How was your visit to the store today,kind\n{TICKET}\n"})
    body = 'I think that TKT90007 is the one, and it was asked "How was your visit to the store today". Kept-Whole'
    study.add("note", "Odd", body=body)
    assert "Kept-Whole" in exported(study)


def test_prose_costs_no_search(study, monkeypatch):
    monkeypatch.delattr(row_search, "sources_of_rows")
    body = 'Of 1,204 nests, 61% fledged (b = 0.31, 95% CI [0.12, 0.50]; p = 0.02).  "Odd," said Ana.\n\n  - See 2024.'
    assert study.add("note", "Prose", body=body).body == body


def test_a_study_that_is_restored_into_another_repository_is_acknowledged_afresh(study, tmp_path):
    study.add("note", "An odd row", body=ROW)
    library.approve(study.notebook, library.share(study.notebook))
    assert not library.share(study.notebook).preview.acknowledgements
    backup = library.export(study, tmp_path / "backup", format="folder").path
    (elsewhere := tmp_path / "elsewhere").mkdir()
    git(elsewhere, "init")

    library.import_from(restored := library.open(elsewhere), backup)

    assert library.share(restored).preview.acknowledgements


def test_a_package_does_not_call_a_private_studys_record_redacted(study, tmp_path):
    study.notebook.new_study("Private").add("observation", "It is wrong", challenges=study.hypothesis.id)

    made = library.package(study.notebook, study.hypothesis.id, output=tmp_path / "p.zip", yes=True)

    gaps = zipfile.Path(made.path, "missing-information.md").read_text()
    assert "private" in gaps
    assert "was redacted" not in gaps
