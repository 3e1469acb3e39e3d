"""The shell of report.html for any task: one page that needs no script, network or other file.

Every `str` given to these functions is text and is escaped. Only `Html`, which they return, is markup.
"""

import base64
import html
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from PIL import Image

from semiseg.notice import NOTICE

REPORT_FILE = "report.html"
_STYLE = """
@page { margin: 14mm }
* { box-sizing: border-box }
body { font: 10pt/1.35 system-ui, "Liberation Sans", Arial, sans-serif; color: #1b1f24; background: #fff;
  max-width: 200mm; margin: 8mm auto; padding: 0 4mm; overflow-wrap: anywhere; print-color-adjust: exact }
h1 { font-size: 17pt; margin: 0 }
h2 { font-size: 11.5pt; margin: 4mm 0 2mm; border-bottom: 1px solid #b8bec6; break-after: avoid }
p { margin: 1mm 0 }
ul { margin: 0; padding-left: 5mm }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: 0.4mm 1.5mm; text-align: left; border-bottom: 1px solid #e3e6ea; overflow-wrap: normal }
.number { text-align: right }
figure { margin: 0 0 2mm }
figure, tr, li, .columns { break-inside: avoid }
img, svg { display: block; width: 100%; height: auto; max-height: 225mm; object-fit: contain }
figcaption { margin-bottom: 1mm }
figcaption, .note { font-size: 8.5pt; color: #4a525c }
.columns { display: flex; flex-wrap: wrap; gap: 0 6mm }
.columns > div { flex: 1 1 50mm; min-width: 0 }
.legend { break-after: avoid }
.legend span { display: inline-block; width: 5mm; height: 1mm; margin: 0 1.5mm 0.6mm 4mm }
.legend span:first-child { margin-left: 0 }
.warnings { border-left: 1.2mm solid #c77700; background: #fff6e5; padding: 1.5mm 3mm }
@media screen and (max-width: 170mm) { .columns { display: block } }
@media print { body { max-width: none; margin: 0; padding: 0 } }
"""


class Html(str):
    """Markup, which is not escaped again."""


def page(title: str, sections: Iterable[str], *, model: str | None, edited: bool, warnings: Sequence[str] = ()) -> str:
    """The whole document. `warnings` are sentences; they come first, so that no number is read without them."""
    if model is None:
        origin = "Labels: not from a known model" + (", and edited by a person." if edited else ".")
    else:
        origin = f"Model: {model}. " + ("A person edited its labels." if edited else "No person edited its labels.")
    listed = _tag("ul", (_tag("li", [text]) for text in warnings))
    body = [
        _tag("h1", [title]),
        paragraph(origin),
        note(NOTICE),
        section("Warnings", _tag("div", [listed], "warnings") if warnings else paragraph("No check found a fault.")),
        *sections,
    ]
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; '
        "style-src 'unsafe-inline'\">"
        f"{_tag('title', [title])}<style>{_STYLE}</style></head>\n{_tag('body', body)}</html>\n"
    )


def section(heading: str, *parts: str) -> Html:
    return _tag("section", [_tag("h2", [heading]), *parts])


def paragraph(text: str) -> Html:
    return _tag("p", [text])


def note(text: str) -> Html:
    """Small print."""
    return _tag("p", [text], "note")


def legend(colours: Mapping[str, tuple[int, int, int]]) -> Html:
    """The key to the pictures that follow it."""
    swatch = '<span style="background: #{}"></span>'
    parts = (part for name, colour in colours.items() for part in (Html(swatch.format(bytes(colour).hex())), name))
    return _tag("p", parts, "note legend")


def columns(*parts: str) -> Html:
    """Side by side, and never split between pages."""
    return _tag("div", (_tag("div", [part]) for part in parts), "columns")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], *, numbers: Sequence[int] = ()) -> Html:
    """`numbers` are the columns to align on the right."""

    def row(name: str, cells: Sequence[str]) -> Html:
        return _tag("tr", (_tag(name, [cell], "number" * (index in numbers)) for index, cell in enumerate(cells)))

    return _tag("table", [_tag("thead", [row("th", header)]), _tag("tbody", (row("td", cells) for cells in rows))])


def picture(image: Image.Image, caption: str, *, kind: Literal["png", "jpeg"] = "jpeg") -> Html:
    """Only the pixels are embedded: a photograph's EXIF, comment and profile can name a patient."""
    pixels, encoded = image.convert("RGB"), io.BytesIO()
    pixels.info = {}
    pixels.save(encoded, kind, quality=90, subsampling=0, compress_level=1)
    source = f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
    return figure(Html(f'<img alt="{html.escape(caption)}" src="{source}">'), caption)


def figure(content: Html, caption: str) -> Html:
    """For a drawing, pass `Html(svg)`."""
    return _tag("figure", [_tag("figcaption", [caption]), content])


def _tag(name: str, parts: Iterable[str], css_class: str = "") -> Html:
    inner = "".join(part if isinstance(part, Html) else html.escape(part) for part in parts)
    opening = f'{name} class="{css_class}"' if css_class else name
    return Html(f"<{opening}>{inner}</{name}>")
