"""Every limit in a limits.py is gone past: in excesses.py, or by the test of its feature that is named here."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from trust.excesses import CASES

from carnet.core.features import every_limit

TESTS = Path(__file__).parents[1]
ELSEWHERE = {
    "STEP_COPIES": "steps/test_sources.py::test_inputs_past_the_limit_are_one_citation_and_each_still_counts",
    "IMAGE_BYTES": "runs/test_conversations.py::test_an_image_or_a_loop_past_its_limit_is_refused",
    "TOOL_ROUNDS": "runs/test_conversations.py::test_an_image_or_a_loop_past_its_limit_is_refused",
    "BRIEFING_CHARACTERS": "briefing/test_memory.py::test_the_briefing_keeps_its_budget",
    "TOOL_REPLY_CHARACTERS": "agents/test_tools.py::test_a_search_reply_is_bounded",
    "TURN_CALLS": "chat/test_chat.py::test_a_model_that_never_stops_calling_tools",
    "SPECIALIST_DEPTH": "chat/test_chat.py::test_specialists_nest_only_so_deep",
    "EXCERPT_BYTES": "steps/test_shell.py::test_long_output_passes_whole",
    "STRESS_LOG_BYTES": "stress/test_running.py::test_a_long_log_keeps_its_end",
    "REVIEW_SECONDS": "plans/test_plans.py::test_a_review_lasts_fifteen_minutes",
    "SILENCE_SECONDS": "runs/test_stopping.py::test_silence_ends_a_run",
    "UNDATED_BYTES": "core/test_undated.py::test_in_a_figure_past_the_limit_a_new_date_is_a_change",
    **dict.fromkeys(
        ["MANUSCRIPT_BYTES", "WORD_BYTES", "INCLUDE_DEPTH", "SENTENCE_CHARACTERS"],
        "paper/test_reading.py::test_each_limit_of_a_manuscript",
    ),
    "SEARCHED_PAGES": "core/test_related.py::test_a_long_pdf_is_read_up_to_its_limit",
    "SEARCH_CATCH_UP_SECONDS": "core/test_related.py::test_files_that_are_not_yet_read_are_told_of",
    "SEARCH_DOWNLOAD_SECONDS": "meaning/test_embedding.py::test_a_slow_download_does_not_hold_a_search",
    "SLICES": "comparisons/test_contrasts.py::test_a_column_with_too_many_values_gives_no_slices",
    "RUN_SECONDS": "runs/test_stopping.py::test_a_keepalive_is_not_silence",
    **dict.fromkeys(
        ["LINEAGE_STEPS", "PACKAGE_RUNS", "PACKAGE_FOLDER_FILES"],
        "package/test_gathering.py::test_each_bound_that_is_reached_is_told",
    ),
    **dict.fromkeys(["SAE_TOKENS", "ANALYSIS_ARRAY_BYTES"], "trust/test_limits.py::test_an_analysis_holds_no_more"),
}
# Units, defaults and Carnet's own pace, which no input can go past.
NOT_ON_INPUT = {"MIB", "GIB", "PAGE_OUTPUT_TOKENS", "STRESS_SECONDS", "RETRY_SECONDS"} | {
    f"{which}_CHECK_SECONDS" for which in ("READ", "PAGE", "RECENT")
}


def test_every_limit_has_a_case():
    tried = {name for case in CASES for name in case.limits}

    assert tried | ELSEWHERE.keys() | NOT_ON_INPUT == every_limit().keys()
    for file, name in (test.split("::") for test in ELSEWHERE.values()):
        assert f"def {name}" in (TESTS / file).read_text()


@pytest.mark.parametrize("options", [pytest.param([], id="quick"), pytest.param(["--slow"], marks=pytest.mark.slow)])
@pytest.mark.fault_run
def test_input_past_a_limit_is_refused_or_cut_under_caps_on_memory_and_time(project, options):
    command = [sys.executable, "-m", "trust.excesses", *options]

    done = subprocess.run(command, cwd=project, env=os.environ | {"PYTHONPATH": TESTS}, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    endings = json.loads(done.stdout)
    print("Cases:", len(endings), {unit: max(one[unit] for one in endings.values()) for unit in ("seconds", "mib")})
    assert {name: ending for name, ending in endings.items() if ending["status"]} == {}, done.stderr


@pytest.mark.slow
def test_an_analysis_holds_no_more_activations_than_fit(monkeypatch):
    from support.tiny_models import tiny

    from carnet.base.errors import TooLarge
    from carnet.base.progress import unwatched
    from carnet.features.analyze.loaded import Site
    from carnet.features.analyze.probing import features_of
    from carnet.features.analyze.sae_measures import read_corpus

    model, texts = tiny(), ["The cat sat on the mat ."] * 100
    monkeypatch.setattr("carnet.features.analyze.sae_measures.SAE_TOKENS", 100)
    monkeypatch.setattr("carnet.features.analyze.sae_measures.ANALYSIS_ARRAY_BYTES", 20_000)
    monkeypatch.setattr("carnet.features.analyze.probing.ANALYSIS_ARRAY_BYTES", 20_000)

    corpus = read_corpus(model, texts, Site("residual", 1), bos=True, seed=0, watch=unwatched)

    assert (corpus.is_whole, len(corpus.activations) <= 100) == (False, True)
    with pytest.raises(TooLarge, match="at most 31 texts"):
        features_of(model, list(map(model.encode, texts)), [0] * 100, unwatched)
