import shutil
import subprocess

import pytest

from carnet.base.latex import escaped


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("β ≥ 5 µg", r"$\beta$ $\geq$ 5 {$\mu$}g"),
        ("""Say "it's 'x'" at 12\"""", "Say ``it's {`}x''' at 12''"),
        ("--off, 1–2", "-{}-off, 1--2"),
        ("Cafe\u0301 R²", r"Caf\'{e} R\textsuperscript{2}"),
        ("雪\x1b", r"{\ifdefined\Umathcode 雪\else{}[U+96EA]\fi}{\ifdefined\Umathcode ␛\else{}[U+241B]\fi}"),
    ],
)
def test_text_is_spelled_as_latex_prints_it(text, latex):
    assert escaped(text) == latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_pdflatex_compiles_any_character_in_a_caption(tmp_path):
    codes = [*range(0x530), *range(0x1E00, 0x2C00), *range(0xFB00, 0xFB07), *range(0xFF00, 0xFF60), 0xFE0F, 0x1F600]
    lines = (escaped("".join(map(chr, codes[start : start + 100]))) for start in range(0, len(codes), 100))
    tables = "\n".join(rf"\begin{{table}}\caption{{{line}}}\end{{table}}\clearpage" for line in lines)
    source = rf"\documentclass{{article}}\begin{{document}}{tables}\end{{document}}"
    (tmp_path / "a.tex").write_text(source, encoding="utf-8")

    done = subprocess.run(["pdflatex", "-halt-on-error", "-draftmode", "a.tex"], cwd=tmp_path, capture_output=True)

    assert done.returncode == 0, done.stdout[-1000:]
