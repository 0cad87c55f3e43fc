"""Searching a large notebook from Python, in CPU time: for a common word, and with related hits."""

from collections.abc import Iterator

from bench import notebooks, peers
from bench.harness import Bench, Row, faster, medians, peer, under
from bench.texts import COMMON, RARE, texts


def related_queries() -> dict[str, str]:
    [(title, _)] = texts(1)
    return {
        "another form of a common word": f"{COMMON}s",
        "a typo": RARE[:-2] + RARE[:-3:-1],
        "most of seven words": f"{title} unheard",
    }


def measure(bench: Bench) -> Iterator[Row]:
    project = notebooks.large(bench.records)
    ours = bench.python(f"import carnet; notebook = carnet.open({str(project)!r}); notebook.search('holds')")
    for how, typed in related_queries().items():
        [cost] = medians(ours.sample(f"assert notebook.search({typed!r})[0].match == 'related'", cpu=True), rounds=5)
        yield under(f"search with related hits: {how}", cost, "ms", goal=100)
    database = peers.mlflow_database(bench)
    mlflow = bench.python(f"import mlflow; client = mlflow.MlflowClient({database!r})", programs=peer(peers.MLFLOW))
    runs = f"""client.search_runs(['0'], "tags.note LIKE '%{COMMON}%'", max_results=20, order_by=['start_time DESC'])"""
    cost, theirs = medians(
        ours.sample(f"assert len(notebook.search({COMMON!r}, limit=20)) == 20", repeat=3, cpu=True),
        mlflow.sample(f"assert len({runs}) == 20", repeat=3, cpu=True),
        rounds=9,
    )
    yield faster("search, common word, Python", cost, "MLflow `search_runs`", theirs, goal=15)
