"""Matplotlib figures as inline SVG that takes its colours from the page."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from xml.etree import ElementTree

import matplotlib as mpl
import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

# Drawn in these colours, then bound to the page's CSS variables of the same names.
COLOURS = {
    "muted": "#59636e",
    "rule": "#d9dee4",
    "value": "#0b62d6",
    "golden": "#1a7f37",
    "drift": "#cf222e",
    "config": "#8250df",
    "outage": "#b26a00",
}
_VARIABLES = {colour: f"var(--{name})" for name, colour in COLOURS.items()}
_STYLE = {
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "dedrift",  # ids come from content, not chance
    "text.parse_math": False,
    "font.size": 8.5,
    "axes.edgecolor": COLOURS["rule"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": COLOURS["rule"],
    "grid.linewidth": 0.5,
    "text.color": COLOURS["muted"],
    "xtick.color": COLOURS["rule"],
    "xtick.labelcolor": COLOURS["muted"],
    "ytick.labelcolor": COLOURS["muted"],
    "ytick.left": False,
    "ytick.major.pad": 1,
    "lines.linewidth": 1.4,
}


@contextmanager
def drawing() -> Iterator[None]:
    """Our style, whatever the user's matplotlibrc says."""
    with mpl.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def inline(figure: Figure, name: str, description: str) -> Markup:
    """`name` is unique on the page, and keeps this figure's ids apart from the others'."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", transparent=True, metadata={"Date": None})
    root = ElementTree.fromstring(buffer.getvalue())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element[:] = [e for e in element if not e.tag.endswith(("}metadata", "}style"))]
        element.attrib = dict(_attributes(element, name))
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    return Markup(ElementTree.tostring(root, encoding="unicode"))


def _attributes(element: ElementTree.Element, name: str) -> Iterator[tuple[str, str]]:
    for qualified, value in element.attrib.items():
        key = qualified.rpartition("}")[2]
        if key == "style":
            value = re.sub("#[0-9a-f]{6}", lambda found: _VARIABLES.get(found[0], found[0]), value)
            value = re.sub("font-family: [^;]*;? ?", "", value)
        elif key in ("href", "clip-path"):
            value = value.replace("#", f"#{name}-")
        elif key == "id":
            value = f"{name}-{value}"
        elif key == "d":
            value = " ".join(re.sub(r"(\.\d\d)\d+", r"\1", value).split())
        if key != "id" or element.tag != "g":
            yield key, value
