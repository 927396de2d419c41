"""Colour codes as CSS classes over escaped text. No other escape has any effect."""

import re
from collections.abc import Iterator
from colorsys import rgb_to_hsv

from markupsafe import Markup, escape

# Readable text has no control characters, so these can stand for the ends of a search's match.
MARK, CURRENT_MARK, END_MARK = "\x01", "\x02", "\x03"
_TAGS = {MARK: "<mark>", CURRENT_MARK: '<mark id="found">', END_MARK: "</mark>"}
_CODE = re.compile(r"(\x1b\[[0-9;:]*m|\x01|\x02|\x03)")
_CLASS = re.compile(r"(fg|bg)(?:\d|1[0-5])|bold|dim|italic|underline")
_ON = {1: "bold", 2: "dim", 3: "italic", 4: "underline"}
_OFF = {22: ("bold", "dim"), 23: ("italic",), 24: ("underline",), 39: ("fg",), 49: ("bg",)}
# Red, yellow, green, cyan, blue and magenta, as they lie round the colour wheel.
_BY_HUE = (1, 3, 2, 6, 4, 5)


def to_html(text: str, style: str = "") -> tuple[Markup, str]:
    """`style` is the one that the previous page of the log ended in. So is the second result.

    No element reaches over the end of a line.
    """
    matches = filter(None, map(_CLASS.fullmatch, style.split()))
    classes = {match[1] or match[0]: match[0] for match in matches}
    html = []
    for position, part in enumerate(_CODE.split(text)):
        if part in _TAGS:
            html.append(_TAGS[part])
        elif position % 2:
            _apply(part[2:-1], classes)
        elif part and classes:
            span = f'<span class="{" ".join(classes.values())}">'
            lines = str(escape(part)).replace("\n", f"</span>\n{span}")
            html.append(f"{span}{lines}</span>".removesuffix(f"{span}</span>"))
        else:
            html.append(escape(part))
    return Markup("".join(html)), " ".join(classes.values())


def _apply(parameters: str, classes: dict[str, str]) -> None:
    codes = (int(code or 0) for code in re.split("[;:]", parameters.replace("::", ":")))
    for code in codes:
        layer = "fg" if code // 10 in (3, 9) else "bg"
        if code == 0:
            classes.clear()
        elif code in _ON:
            classes[_ON[code]] = _ON[code]
        elif code in _OFF:
            for key in _OFF[code]:
                classes.pop(key, None)
        elif code in (38, 48):
            classes[layer] = f"{layer}{_extended(codes)}"
        elif code // 10 in (3, 4, 9, 10) and code % 10 < 8:
            classes[layer] = f"{layer}{code % 10 + (8 if code >= 90 else 0)}"


def _extended(codes: Iterator[int]) -> int:
    """The nearest of the 16 colours, which unlike the others are all legible on the page."""
    if next(codes, 0) != 5:
        red, green, blue = (min(next(codes, 0), 255) / 255 for _ in range(3))
    elif (index := min(next(codes, 0), 255)) < 16:
        return index
    elif index >= 232:
        red = green = blue = (index - 232) / 23
    else:
        red, green, blue = ((index - 16) // step % 6 / 5 for step in (36, 6, 1))
    hue, saturation, value = rgb_to_hsv(red, green, blue)
    if saturation < 0.25:
        return 7 if value > 0.6 else 8
    return _BY_HUE[round(hue * 6) % 6]
