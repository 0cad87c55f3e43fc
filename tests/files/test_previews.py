import io
import json
import struct
import tracemalloc

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from safetensors.numpy import save as safetensors_bytes

from carnet.base.errors import NotFound
from carnet.core.files.uploads import Upload
from carnet.features.files import arrays, library
from carnet.views.markdown import to_markdown


@pytest.fixture
def look(notebook):
    def look(name, content, **options):
        artifact = library.take_in_upload(notebook, Upload(name, [content]))
        return library.preview(notebook, artifact.id, **options)

    return look


def written(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def facts(view):
    return dict(view.blocks[0].facts)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(array_shapes(min_dims=2, max_dims=4, min_side=2), st.sampled_from(["<f2", ">f8", "u1", "<i8"]), st.data())
def test_any_plane_in_any_format_shows_what_numpy_reads(look, shape, dtype, data):
    array = np.random.default_rng(0).integers(0, 100, shape).astype(dtype)
    planes = array.reshape(-1, *shape[-2:])
    plane = data.draw(st.integers(0, len(planes) - 1))
    files = {
        "a.npy": written(np.save, np.asfortranarray(array)),
        "a.npz": written(np.savez_compressed, array),
        "a.safetensors": safetensors_bytes({"a": array}),
    }

    for name, content in files.items():
        view = look(name, content, plane=plane)
        assert view.blocks[1].values == planes[plane].tolist(), name
        assert view.planes == len(planes)


def test_a_large_array_is_shown_as_means_of_blocks_in_bounded_memory(notebook, project):
    array = np.random.default_rng(0).normal(size=(4096, 2048))
    array[1, 1] = 1e4
    np.save(project / "big.npy", array)
    artifact = library.take_in(notebook, "big.npy")

    tracemalloc.start()
    view = library.preview(notebook, artifact.id)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert np.allclose(view.blocks[1].values, array.reshape(64, 64, 64, 32).mean(axis=(1, 3)))
    assert facts(view)["Maximum"] == "10000"
    assert "block of 64 × 32" in view.blocks[2].text
    assert peak < array.nbytes / 3


def test_a_preview_that_read_only_a_part_says_so(look, monkeypatch):
    monkeypatch.setattr(arrays, "_MOST_VALUES", 8)

    view = look("a.npy", written(np.save, np.arange(12).reshape(3, 4)))

    assert facts(view)["Maximum"] == "7"
    assert view.blocks[-1].text == "Only the first 8 of 12 values were read."


def test_values_that_are_not_finite_are_counted_and_never_drawn_as_zero(look):
    view = look("a.npy", written(np.save, np.array([1.7e308, np.nan, -np.inf, 1.7e308])))

    assert view.blocks[1].values == [[1.7e308, None, None, 1.7e308]]
    assert (facts(view)["NaN or infinite"], facts(view)["Mean"]) == ("2", "1.7e+308")


def test_bfloat16_weights_are_read(look):
    header = json.dumps({"w": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [0, 4]}}).encode()

    view = look("w.safetensors", struct.pack("<Q", len(header)) + header + b"\xc0\x3f\x00\xc0")

    assert view.blocks[1].values == [[1.5, -2.0]]


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_an_array_of_objects_is_never_unpickled(look, tmp_path):
    objects = np.array([Touches(tmp_path / "unpickled")])

    for name, content in {"a.npy": written(np.save, objects), "a.npz": written(np.savez, objects)}.items():
        assert "pickled Python objects" in look(name, content).blocks[1].text

    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("array", "shown"),
    [(np.float32(2.5), "**Value**: 2.5"), (np.zeros((0, 3)), "holds no values"), (np.array(["a"]), "not drawn")],
)
def test_an_array_with_nothing_to_draw_is_described(look, array, shown):
    assert shown in to_markdown(look("a.npy", written(np.save, array)).blocks)


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.safetensors"])
def test_an_array_file_cut_short_anywhere_is_called_damaged(look, name):
    array = np.arange(6.0).reshape(2, 3)
    whole = {"a.npy": written(np.save, array), "a.npz": written(np.savez, array)}.get(name)
    whole = whole or safetensors_bytes({"a": array})

    for length in range(1, len(whole), 9):
        assert "damaged" in look(name, whole[:length]).blocks[0].text


def test_each_array_of_a_file_can_be_chosen(look):
    content = written(np.savez, first=np.eye(2), second=np.ones((2, 3, 3)))

    view = look("a.npz", content, part="second", plane=1)

    assert view.parts == ["first", "second"]
    assert (facts(view)["Shape"], facts(view)["Plane"]) == ("2 × 3 × 3", "[1, :, :]")
    with pytest.raises(NotFound, match="first, second"):
        look("a.npz", content, part="third")


def test_a_table_shows_its_first_rows_and_says_so(look):
    table, note = look("a.csv", b"n;half\n" + b"".join(b"%d;0,5\n" % n for n in range(500))).blocks

    assert (table.columns, table.rows[-1], note.text) == (["n", "half"], ["99", "0,5"], "The first 100 rows.")


def test_each_sheet_of_a_workbook_can_be_chosen(look):
    book = openpyxl.Workbook()
    book.active.append(["a"])
    book.create_sheet("Second").append(["b"])

    view = look("a.xlsx", written(book.save), part="Second")

    assert (view.parts, view.blocks[0].columns) == (["Sheet", "Second"], ["b"])


@pytest.mark.parametrize(("name", "content"), [("a.csv", b"a\n1,2\n"), ("a.json", b'{"a":'), ("a.json", b"[" * 10**5)])
def test_a_file_that_is_not_what_its_name_says_is_shown_as_text_with_the_reason(look, name, content):
    reason, text = look(name, content).blocks

    assert reason.warns
    assert text.text == content.decode()


def test_long_text_is_cut_between_characters_and_other_bytes_get_no_preview(look):
    text, note = look("a.log", "雪".encode() * 50_000).blocks

    assert (text.text, note.text) == ("雪" * 33_333, "The first 100 kB.")
    assert "not UTF-8 text" in look("model.pt", b"\x80\x02\x00").blocks[0].text
