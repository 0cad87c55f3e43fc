import io
import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.imports import KADY_EXPORT

import carnet
from carnet.features.importers.documents import Damaged, streamed_object

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=5)


@given(st.lists(values, min_size=1, max_size=4), values, st.integers(1, 9), st.sampled_from([None, 1]))
def test_streaming_gives_what_parsing_whole_does_wherever_the_window_ends(entries, other, window, indent):
    document = {"before": other, "entries": entries, "after": other}
    with patch("carnet.base.disk.CHUNK_BYTES", window):
        read = streamed_object(lambda: io.BytesIO(json.dumps(document, indent=indent).encode()))
        assert read | {"entries": list(read["entries"])} == document


@pytest.mark.parametrize("text", [b'{"entries": [{"id": 1}, {"id', b'{"entries": [1 2]}', b'{"a": "\xff"}'])
def test_a_damaged_stream_is_said_to_be(text):
    with pytest.raises(Damaged):
        streamed_object(lambda: io.BytesIO(text))


def test_a_large_export_is_the_same_source_as_a_small_one(notebook, tmp_path):
    (tmp_path / "large.json").write_bytes(KADY_EXPORT.read_bytes() + b" " * 9_000_000)
    assert carnet.import_from(notebook, tmp_path / "large.json").added == 24
    assert carnet.import_from(notebook, KADY_EXPORT).added == 0
