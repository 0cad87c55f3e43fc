import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import carnet as library


def found(scope, text, **options):
    return [hit.title for hit in scope.search(text, **options)]


@pytest.mark.parametrize(
    ("text", "hits", "misses"),
    [
        ("gpt-4 drifts", ["gpt-4", "GPT-4", "drifts gpt-4", "gpt"], ["gpt-40", "gpt-4 stable", "-drifts"]),
        (
            "why? it isn't stable",
            ["why?", "isn't", "isn’t", '"stable"'],
            ['"', "AND", "", "  ", "why OR never", "sta*"],
        ),
        ("C++ AND title:x NEAR(a)", ["C++", "AND", "title:x", "NEAR(a)"], ["C#", "title:y", "NOT"]),
        ("p<0.05 for max_tokens=8 in data/a.csv", ["p<0.05", "max_tokens", "a.csv", "<"], ["p>0.05", "0.5", "%"]),
        ("Le modèle cède, à Zürich, Straße", ["modele", "CÈDE", "ce\u0300de", "zurich", "STRASSE"], ["modèles"]),
        ("模型在压力下改变了答案", ["压力", "答案 模型", "改"], ["力压", "问题"]),
        ("東京でGPTモデルを試した", ["東京", "モデル", "ﾓﾃﾞﾙ", "gpt"], ["京都", "モテル"]),
        ("모델이 답을 바꿨다", ["모델", "답"], ["모자"]),
        ("โมเดลเปลี่ยนคำตอบ", ["คำตอบ", "โมเดล"], ["คำถาม"]),
        ("Модель изменила ответ", ["МОДЕЛЬ", "ответ"], ["вопрос"]),
        ("λόγος άλλαξε", ["ΛΟΓΟΣ", "αλλαξε"], ["λόγοι"]),
        ("غَيَّرَ النموذج الإجابة", ["غير", "النموذج"], ["السؤال"]),
        ("הַמּוֹדֵל שינה תשובה", ["המודל"], ["שאלה"]),
        ("मॉडल ने उत्तर बदला", ["उत्तर", "मॉडल"], ["बदली", "मडल"]),
        ("passed✅ in the lab🧪 ⚠️ a→b", ["✅", "🧪", "passed", "lab", "⚠", "→"], ["❌", "🧬", "←"]),
        ("It costs 5€ per m² at 37°C", ["5€", "m²", "37°C"], ["5$", "38°C"]),
    ],
)
def test_typed_text_is_taken_literally_in_any_script(notebook, text, hits, misses):
    notebook.new_study("Words").add("note", "Here", body=text)

    assert [typed for typed in hits + misses if found(notebook, typed, exact=True) == ["Here"]] == hits


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(st.text(st.characters(codec="utf-8"), max_size=20))
def test_any_text_finds_the_note_that_holds_it(study, text):
    note = study.add("note", "Any", body=f"before {text} after")

    assert note.id in [hit.id for hit in study.search(f"before {text}", limit=1000)]


def test_a_title_outranks_a_passing_mention_however_old(study):
    study.add("note", "Rollback")
    for number in range(5):
        study.add("note", f"Aside {number}", body="Among other things, the rollback came up once.")

    assert found(study, "rollback", limit=1) == found(study.notebook, "rollback", limit=1) == ["Rollback"]


def test_near_misses_do_not_crowd_out_the_hit(study):
    study.add("note", "The one", body="We wrote it in C++ in the end, after a long talk.")
    study.append(*(study.compose("note", title="C") for _ in range(200)))

    assert found(study.notebook, "C++", limit=1) == ["The one"]


def test_a_study_is_searched_alone_and_a_notebook_whole(study, notebook):
    study.add("note", "Ours", tags=["rollback"])
    notebook.new_study("About a rollback").add("note", "Theirs", limitations="No rollback was tried")

    assert found(study, "rollback") == ["Ours"]
    assert sorted(found(notebook, "rollback")) == ["About a rollback", "Ours", "Theirs"]


@pytest.mark.parametrize("padding", ["filler text ", "ﬁnal ßize ", "e\u0301e\u0301 "])
def test_the_snippet_shows_the_word_wherever_it_lies(study, padding):
    study.add("note", "Long", body=f"{padding * 500}the Rollback failed {'and more ' * 500}")

    [hit] = study.search("rollback")

    assert "the Rollback failed" in hit.snippet
    assert len(hit.snippet) < 200


def test_a_run_is_one_hit_whether_the_words_are_in_its_prompt_or_its_answer(study, model_server):
    model_server.answer("Hold the release.")
    run = library.run(study, "The rollback failed.", url=model_server.url)

    for typed in ("rollback", "release hold", "rollback hold"):
        assert [(hit.id, hit.state) for hit in study.search(typed)] == [(run.id, "completed")]
