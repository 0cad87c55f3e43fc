"""Files as their own libraries write them, and keys as real encoders spell them."""

import base64
import json
import random
import shutil
import subprocess
from urllib.parse import quote

import docx
import numpy
import openpyxl
import polars
import pypdf
import pytest
import scipy.io
import zstandard
from matplotlib.figure import Figure
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from PIL import Image, PngImagePlugin

from carnet.base import extras, limits
from carnet.base.secrets import MASK, find_secrets, scrubbed
from carnet.core.privacy import Privacy
from carnet.core.redaction import find_copies

KEY = "hf_" + "Zq81xLmN04vB7kTt52wYcD93"
NAME = "Zoë Müller"


def plot(path, text):
    figure = Figure()
    figure.text(0.1, 0.5, text)
    figure.savefig(path, format="pdf")


def pdf_with(change):
    def write(path, text):
        writer = pypdf.PdfWriter()
        writer.add_blank_page(10, 10)
        change(writer, text)
        writer.write(path)

    return write


def word(path, text):
    document = docx.Document()
    paragraph = document.add_paragraph(text[:7])
    paragraph.add_run(text[7:]).bold = True
    document.save(path)


def excel(path, text):
    book = openpyxl.Workbook()
    book.active.append(["before", CellRichText(text[:7], TextBlock(InlineFont(b=True), text[7:]))])
    book.save(path)


def png(add):
    def write(path, text):
        add(info := PngImagePlugin.PngInfo(), "Comment", text * 3, zip=True)
        Image.new("L", (1, 1)).save(path, "png", pnginfo=info)

    return write


def jpeg(path, text):
    exif = Image.Exif()
    exif[0x9C9C] = text.encode("utf-16-le")  # The comment that Windows writes.
    Image.new("L", (1, 1)).save(path, "jpeg", exif=exif)


def table(cell, write=polars.DataFrame.write_parquet):
    def written(path, text):
        cells = [cell(one) for one in ("a" * 99, text * 3, "z" * 99)]
        write(polars.DataFrame({"x": [0.5] * 3, "^c.*$": cells}), path, compression="zstd", **options)

    options = {"statistics": False} if write is polars.DataFrame.write_parquet else {}
    return written


def npz(path, text):
    with path.open("wb") as file:
        numpy.savez_compressed(file, notes=numpy.array([text]))


def rds(path, text):
    if not shutil.which("Rscript"):
        pytest.skip("needs R")
    escaped = json.dumps(text)
    subprocess.run(
        ["Rscript", "--default-packages=base", "-", path],
        input=f"saveRDS(list({escaped}), commandArgs(TRUE))",
        text=True,
        check=True,
    )


def locked_zip(path, text):
    if not shutil.which("zip"):
        pytest.skip("needs zip")
    path.with_suffix(".txt").write_text(text)
    subprocess.run(["zip", "-qjP", text, path.with_suffix(".zip"), path.with_suffix(".txt")], check=True)
    path.with_suffix(".zip").rename(path)


WRITERS = {
    "plot": plot,
    "pdf metadata": pdf_with(lambda pdf, text: pdf.add_metadata({"/Subject": text})),
    "pdf attachment": pdf_with(lambda pdf, text: pdf.add_attachment("a.zst", zstandard.compress(text.encode() * 3))),
    "docx": word,
    "xlsx": excel,
    "zTXt": png(PngImagePlugin.PngInfo.add_text),
    "iTXt": png(PngImagePlugin.PngInfo.add_itxt),
    "jpeg": jpeg,
    "parquet": table(str),
    "nested parquet": table(lambda text: [{"n": 1, "content": text}]),
    "parquet bytes": table(str.encode),
    "feather": table(str, polars.DataFrame.write_ipc),
    "npz": npz,
    "rds": rds,
    "mat": lambda path, text: scipy.io.savemat(
        path, {"x": range(9_999), "notes": text * 3}, False, do_compression=True
    ),
    "zstd": lambda path, text: path.write_bytes(
        zstandard.compress(b"one") + zstandard.compress(b" " + text.encode() * 3)
    ),
    **{
        codec: lambda path, text, codec=codec: path.write_text(text, codec)
        for codec in ("utf-16", "utf-16-be", "cp1252")
    },
}


@pytest.mark.parametrize("form", WRITERS)
def test_the_scan_and_redaction_read_inside_a_file(study, project, form):
    WRITERS[form](clean := project / "clean", f"{NAME} came. ")
    WRITERS[form](leaky := project / "leaky", f"{KEY} is it. ")
    cited, named = study.add("note", "Cites", cite=["clean"]), study.add("note", "Names", body=NAME)

    assert not list(find_secrets(clean, ()))
    for source in (leaky, [leaky.read_bytes()]):
        assert next(find_secrets(source, ())).kind == "an API key or token"
    (copy,) = find_copies(study.notebook, named.id, text=[NAME])
    assert (copy.id, copy.certain, "[the secret] came." in copy.match) == (cited.id, True, True)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (pdf_with(lambda pdf, text: pdf.encrypt(text)), "it is encrypted"),
        (pdf_with(lambda pdf, text: pdf.add_blank_page()), "it has more than 1 pages"),
        (lambda path, text: path.write_bytes(b"%PDF-1.7 and no more"), "it is damaged"),
        (table(str), "parquet extra"),
        (locked_zip, "it is encrypted"),
    ],
)
def test_what_cannot_be_read_is_held_back_with_the_cause_until_it_is_included(
    study, project, monkeypatch, write, cause
):
    monkeypatch.setattr(limits, "SEARCHED_PAGES", 1)
    monkeypatch.setattr(extras, "is_installed", lambda extra: False)
    write(path := project / "file", "words")
    note = study.add("note", "Cites", cite=["file"])

    assert cause in Privacy(study.notebook, "package").secret_in(path, "file").detail
    assert not Privacy(study.notebook, "package", ["file"]).secret_in(path, "file")
    (copy,) = find_copies(study.notebook, study.add("note", "Names").id, text=[NAME])
    assert (copy.id, copy.certain, cause in copy.match) == (note.id, False, True)


ENCODERS = {
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "shifted": lambda text: "data:text/plain;base64," + base64.urlsafe_b64encode(f"é?> {text}".encode()).decode(),
    "wrapped": lambda text: json.dumps(base64.encodebytes(f"{'so ' * 17}{text}".encode()).decode()),
    "twice": lambda text: base64.b64encode(b'{"auth": "%b"}' % base64.b64encode(f"ann:{text}".encode())).decode(),
    "percent": lambda text: "https://host/?next=" + quote(f"/a?b={text}", safe=""),
    "escaped": lambda text: "".join(f"\\u{ord(one):04X}" for one in text),
}


@pytest.mark.parametrize("form", ENCODERS)
@pytest.mark.parametrize(("key", "known"), [(KEY, []), ("open:sesame", ["open:sesame"])])
def test_an_encoded_key_is_found_on_its_line_and_masked(form, key, known):
    line, harmless = (f"value: {ENCODERS[form](text)}\n" for text in (key, "nothing but a few plain words"))

    for lines in (1, 70_000):
        chunks = [b"one\n" * lines, harmless.encode(), line.encode()]
        assert [found.line for found in find_secrets(chunks, known)] == [lines + 2]
    masked = scrubbed(harmless + line, known)
    assert masked.startswith(harmless)
    assert MASK in masked
    assert not list(find_secrets([masked.encode()], known))


def test_a_key_that_was_printed_in_utf_16_is_found_in_its_record():
    printed = KEY.encode("utf-16-le").decode()

    assert list(find_secrets([json.dumps(printed).encode()], ()))
    assert scrubbed(printed, ()) == MASK


def test_encoded_noise_is_no_key():
    noise = random.Random(0).randbytes(2**18)

    for coded in (base64.encodebytes(noise), noise.hex().encode(), quote(noise[:9999]).encode()):
        assert not list(find_secrets([coded], ()))
    for coded in (KEY.encode("utf-16-be"), *(encode(KEY).encode() for encode in ENCODERS.values())):
        assert len(list(find_secrets([noise + b"\xff" + coded + b"\xff" + noise], ()))) == 1
