"""Text as LaTeX that prints it, under pdfLaTeX and with no package."""

import re
import unicodedata

from carnet.base.wording import printable


def _commands(table: str, form: str) -> dict[str, str]:
    return {entry[0]: form % entry[1:] for entry in table.split()}


# ruff: disable[RUF001]
_MATHS = (
    "αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ϑvartheta ιiota κkappa λlambda μmu νnu ξxi πpi "
    "ρrho σsigma ςvarsigma τtau υupsilon φvarphi ϕphi χchi ψpsi ωomega ΓGamma ΔDelta ∆Delta ΘTheta ΛLambda ΞXi ΠPi "
    "ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega ≥geq ≤leq ≠neq ≈approx ∼sim ≃simeq ≡equiv ∝propto ≪ll ≫gg ±pm ∓mp ×times ÷div "
    "·cdot ⋅cdot ∘circ √surd ∞infty ∂partial ∇nabla ∑sum ∏prod ∫int ∈in ∉notin ⊂subset ⊆subseteq ∪cup ∩cap ∅emptyset "
    "∀forall ∃exists ¬neg ∧wedge ∨vee ⊕oplus ⊗otimes ⊥perp ‖parallel ⟨langle ⟩rangle ℓell →to ←leftarrow ↑uparrow "
    "↓downarrow ↔leftrightarrow ⇒Rightarrow ⇐Leftarrow ⇔Leftrightarrow ↦mapsto"
)
_TEXT = (
    r"\textbackslash ~textasciitilde ^textasciicircum |textbar <textless >textgreater `textasciigrave …dots "
    "°textdegree •textbullet §S ¶P †dag ‡ddag ©copyright ®textregistered ™texttrademark £pounds €texteuro ¥textyen "
    "‰textperthousand ¡textexclamdown ¿textquestiondown ßss æae ÆAE œoe ŒOE øo ØO łl ŁL ıi"
)
_SPELLINGS = (
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"[": "{[}", "*": "{*}", "−": "$-$", "–": "--", "—": "---", "‐": "-", "⁄": "/", "′": "$'$"}
    | {"“": "``", "”": "''", "„": ",,", "«": "``", "»": "''", '"': "''", "‘": "{`}", "’": "'"}
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
    | _commands(_MATHS, r"$\%s$")
    | _commands(_TEXT, r"\%s{}")
)
# ruff: enable[RUF001]
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
_SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
_OPENING_QUOTE = re.compile(r"""(?<![^\s(\[{=/“‘])["'](?=\S)""")


def escaped(text: str) -> str:
    """On one line. A character that pdfLaTeX has no glyph for is printed as its code, and kept for other engines."""
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    text = _OPENING_QUOTE.sub(lambda quote: "“" if quote[0] == '"' else "‘", text)
    hyphenated = re.split("(?<=-)(?=-)", printable(text))  # Two hyphens in a row would be set as a dash.
    return "{}".join("".join(map(_spelling, part)) for part in hyphenated)


def _spelling(character: str) -> str:
    if character in _SPELLINGS or character.isascii():
        return _SPELLINGS.get(character, character)
    if unicodedata.category(character) == "Cf":
        return ""
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    if (plain := unicodedata.normalize("NFKC", character)) != character:
        script = _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0], "")
        return f"{script}{{{''.join(map(_spelling, plain))}}}"
    stand_in = base if base.isascii() and base.isalpha() else f"[U+{ord(character):04X}]"
    return rf"{{\ifdefined\Umathcode {character}\else{{}}{stand_in}\fi}}"
