"""Records' embeddings. They are kept in the index's own file, which a redaction deletes."""

from collections.abc import Collection

from carnet.store.index import Index


def unembedded(index: Index, model: str, kinds: Collection[str]) -> list[str]:
    """The ids of the records of these kinds that have no vectors by that model, newest first."""
    sql = f"""SELECT id FROM records r WHERE kind IN ({", ".join("?" * len(kinds))}) AND id NOT IN redacted
        AND NOT EXISTS (SELECT 1 FROM vectors WHERE model = ? AND record = r.n) ORDER BY seq DESC"""
    return [id for (id,) in index.rows(sql, *kinds, model)]


def keep_vectors(index: Index, model: str, id: str, vectors: bytes) -> None:
    """Unless the record was redacted meanwhile."""
    sql = "INSERT OR IGNORE INTO vectors SELECT NULL, ?, n, ? FROM records WHERE id = ? AND id NOT IN redacted"
    index.write(lambda db: db.execute(sql, (model, vectors, id)))


def vectors_after(index: Index, model: str, last: int) -> list[tuple[int, int, bytes]]:
    """Those that were kept since: each one's own number, its record's row, and its bytes."""
    return index.rows("SELECT n, record, vectors FROM vectors WHERE n > ? AND +model = ? ORDER BY n", last, model)
