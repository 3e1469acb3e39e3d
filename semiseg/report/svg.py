"""The few SVG elements that the plots use. They keep to SVG Tiny, so that Qt draws them as a browser does."""

import html
from collections.abc import Iterable

Colour = tuple[int, int, int]
Point = tuple[float, float]

INK: Colour = (27, 31, 36)
GREY: Colour = (110, 118, 128)
PALE: Colour = (222, 226, 231)
WHITE: Colour = (255, 255, 255)


def drawing(width: int, height: int, title: str, parts: Iterable[str]) -> str:
    """On white, whatever the colours of the window around it."""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" version="1.2" baseProfile="tiny" viewBox="0 0 {width} {height}" '
        f'font-family="Arial, sans-serif"><title>{html.escape(title)}</title>'
        f'<rect width="{width}" height="{height}" fill="#ffffff"/>{"".join(parts)}</svg>'
    )


def text(at: Point, words: str, *, size: int = 12, colour: Colour = INK, anchor: str = "middle") -> str:
    """Centred on `at` in height; SVG Tiny has no dominant-baseline."""
    return (
        f'<text x="{at[0]:.1f}" y="{at[1] + 0.35 * size:.1f}" font-size="{size}" text-anchor="{anchor}" '
        f'fill="{_hex(colour)}">{html.escape(words)}</text>'
    )


def line(points: Iterable[Point], colour: Colour, width: float = 1, *, dashed: bool = False) -> str:
    dashes = ' stroke-dasharray="5,3"' * dashed
    return f'<polyline points="{_listed(points)}" fill="none" stroke="{_hex(colour)}" stroke-width="{width}"{dashes}/>'


def area(points: Iterable[Point], colour: Colour, *, outlined: bool = False) -> str:
    outline = ' stroke="#ffffff" stroke-width="1.5"' * outlined
    return f'<polygon points="{_listed(points)}" fill="{_hex(colour)}"{outline}/>'


def dot(at: Point, colour: Colour, radius: float) -> str:
    return f'<circle cx="{at[0]:.1f}" cy="{at[1]:.1f}" r="{radius}" fill="{_hex(colour)}"/>'


def _listed(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _hex(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"
