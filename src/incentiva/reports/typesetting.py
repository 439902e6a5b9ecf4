"""Names with mathematics in them, for Matplotlib and for LaTeX."""

import re

from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser, get_unicode_index
from matplotlib.text import Text

# Pandoc's rule: no space just inside either sign, and no digit just after. So "$3 or $5" and "$3-$5" are text.
_FORMULA = re.compile(r"(\$(?=\S)[^$]+(?<=\S)\$(?!\d))")
_LATEX = {sign: "\\" + sign for sign in "$&%#_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
# pdfLaTeX refuses Greek letters and mathematical signs in text.
_SYMBOLS = """alpha beta gamma delta varepsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau varphi chi psi
omega Gamma Delta Theta Lambda Pi Sigma Phi Psi Omega leq geq approx infty"""
_LATEX |= {chr(get_unicode_index(f"\\{name}")): f"$\\{name}$" for name in _SYMBOLS.split()}


def _can_draw(formula: str) -> bool:
    try:
        MathTextParser("path").parse(formula)
    except ValueError:
        return False
    return True


def for_matplotlib(text: str) -> str:
    """With every dollar sign escaped but those around a formula that Matplotlib can draw."""
    pieces = enumerate(_FORMULA.split(text))
    return "".join(
        piece if odd % 2 and _can_draw(piece) else piece.replace("$", r"\$") for odd, piece in pieces
    )


def for_latex(text: str) -> str:
    pieces = enumerate(_FORMULA.split(text))
    return "".join(piece if odd % 2 else piece.translate(str.maketrans(_LATEX)) for odd, piece in pieces)


def typeset(figure: Figure) -> None:
    """Switch mathematics on in those of a finished figure's texts that hold a formula."""
    for text in figure.findobj(Text):
        if not text.get_parse_math() and _FORMULA.search(text.get_text()):
            # Wrapping would break a formula at its spaces.
            text.set(text=for_matplotlib(text.get_text()), parse_math=True, wrap=False)
