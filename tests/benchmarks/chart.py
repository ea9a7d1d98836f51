"""Draws ratios as an SVG bar chart."""

from __future__ import annotations

import math
from html import escape

WIDTH = 720
LEFT, RIGHT, TOP, BOTTOM = 130, 60, 38, 28
ROW = 22


def _text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(content)}</text>'


def draw(title: str, bars: dict[str, float]) -> str:
    """The bars start at a ratio of 1, on a logarithmic axis."""
    low, high = min(1, *bars.values()), max(2, *bars.values())
    end = TOP + ROW * len(bars)

    def place(ratio: float) -> float:
        return LEFT + math.log(ratio / low) / math.log(high / low) * (WIDTH - LEFT - RIGHT)

    size = f'width="{WIDTH}" height="{end + BOTTOM}"'
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
        f'<rect {size} fill="#fff"/>',
        _text(12, 26, title, 'font-weight="bold"'),
    ]
    for tick in (m * 10**e for e in range(-2, 5) for m in (1, 2, 5) if low <= m * 10**e <= high):
        shapes.append(f'<path d="M{place(tick):.0f} {TOP}V{end}" stroke="#ddd"/>')
        shapes.append(
            _text(place(tick), end + 16, f"{tick:g}\N{MULTIPLICATION SIGN}", 'text-anchor="middle" fill="#666"')
        )
    for index, (name, ratio) in enumerate(sorted(bars.items(), key=lambda bar: -bar[1])):
        y = TOP + ROW * index
        left, right = sorted((place(1), place(ratio)))
        shapes.append(_text(LEFT - 8, y + 15, name, 'text-anchor="end"'))
        shapes.append(f'<rect x="{left:.0f}" y="{y + 3}" width="{right - left:.0f}" height="16" fill="#2a6fb0"/>')
        shapes.append(_text(right + 6, y + 15, f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.1f}"))
    return "\n".join([*shapes, "</svg>\n"])
