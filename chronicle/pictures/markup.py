"""Elements of SVG and HTML. The library escapes what goes into them, so users' text stays text."""

import re
from importlib.resources import files
from xml.etree.ElementTree import Element, SubElement

_FORBIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")  # in XML, even when escaped


def add(parent: Element, tag: str, text: object = None, css: str = "", **attributes: object) -> Element:
    """A child element. An underscore in the name of an attribute stands for a hyphen."""
    written = {
        name.replace("_", "-"): f"{value:.1f}".removesuffix(".0") if isinstance(value, float) else str(value)
        for name, value in attributes.items()
    }
    child = SubElement(parent, tag, ({"class": css} if css else {}) | written)
    child.text = None if text is None else _FORBIDDEN.sub("\ufffd", str(text))
    return child


def label(parent: Element, text: str, css: str, x: float, y: float, most: int) -> None:
    """Text on one line, cut to `most` letters; the whole of it shows on hovering."""
    text = " ".join(text.split())
    element = add(parent, "text", text if len(text) <= most else text[: most - 1] + "…", css, x=x, y=y)
    if len(text) > most:
        add(element, "title", text)


def stylesheet(name: str) -> str:
    return "".join(
        files(__package__).joinpath(f"{part}.css").read_text("utf-8") for part in ("colours", name)
    )
