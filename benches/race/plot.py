"""Draws the proved gap against time, from the `history` of plans, as an SVG for light and dark pages.

Example: python benches/race/plot.py target/race/plans/*-60-600-1-30s.json -o gap.svg
"""

import argparse
import json
import math
from collections.abc import Iterator
from html import escape
from pathlib import Path

# Mid tones, which stand out from both white and near black. Dashes tell lines of one colour apart.
INK = "#7a828c"
COLOURS = ("#2f81f7", "#d9730d", "#1f9d6b", "#d6569b", "#9372e8", "#1b9aaa")
DASHES = ("none", "7 4", "2 3")
LEFT, RIGHT, TOP, BOTTOM = 72, 580, 16, 320
LEAST_GAP_POWER = -4
Point = tuple[float, float]  # seconds, gap


def read_gaps(path: Path) -> list[Point]:
    """From the first legal layout on, for the objective that the run ended on."""
    history = json.loads(path.read_bytes()).get("history", [])
    moments = [m for m in history if m["objective"] == history[-1]["objective"] and "value" in m]
    return [(max(m["seconds"], 0.001), (m["value"] - m["bound"]) / (m["value"] or 1)) for m in moments]


def to_y(gap: float) -> float:
    """Logarithmic down to the least gap, with one more step for a proof."""
    power = max(math.log10(gap), LEAST_GAP_POWER) if gap else LEAST_GAP_POWER - 1
    return round(TOP + (BOTTOM - TOP) * power / (LEAST_GAP_POWER - 1), 1)


def text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x}" y="{y + 4:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(curves: dict[str, list[Point]]) -> Iterator[str]:
    powers = [math.log10(seconds) for points in curves.values() for seconds, _ in points]
    first, last = math.floor(min(powers)), max(powers) + 0.1

    def to_x(seconds: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (math.log10(seconds) - first) / (last - first), 1)

    width, height = RIGHT + 64 + 8 * max(map(len, curves)), max(BOTTOM + 52, TOP + 22 * len(curves))
    font = f'fill="{INK}" font-family="sans-serif" font-size="13"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" {font}>'
    yield "<title>Proved gap against time</title>"
    grid = f'stroke="{INK}" stroke-opacity="0.3"'
    for gap in [*(10.0**power for power in range(LEAST_GAP_POWER, 1)), 0]:
        yield f'<path d="M{LEFT} {to_y(gap)}H{RIGHT}" {grid}/>'
        yield text(LEFT - 8, to_y(gap), "end", f"{100 * gap:g}%" if gap else "proved")
    for seconds in (10.0**power for power in range(first, math.floor(last) + 1)):
        yield f'<path d="M{to_x(seconds)} {TOP}V{BOTTOM}" {grid}/>'
        yield text(to_x(seconds), BOTTOM + 16, "middle", f"{seconds:g}")
    yield text((LEFT + RIGHT) / 2, BOTTOM + 38, "middle", "Seconds")
    yield f'<g transform="rotate(-90)">{text(-(TOP + BOTTOM) / 2, 10, "middle", "Gap between layout and bound")}</g>'
    for index, (name, points) in enumerate(curves.items()):
        colour, dash = COLOURS[index % len(COLOURS)], DASHES[index // len(COLOURS) % len(DASHES)]
        spots, row = [(to_x(seconds), to_y(gap)) for seconds, gap in points], TOP + 22 * index
        steps = f"M{spots[0][0]} {spots[0][1]}" + "".join(f"H{x}V{y}" for x, y in dict.fromkeys(spots))
        pen = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dash}"'
        yield f'<path d="{steps}M{RIGHT + 16} {row}h26" {pen}/>'
        yield f'<circle cx="{spots[-1][0]}" cy="{spots[-1][1]}" r="3.5" fill="{colour}"/>'
        yield text(RIGHT + 50, row, "start", name)
    yield "</svg>\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("plans", nargs="+", metavar="[LABEL=]PLAN")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="SVG")
    args = parser.parse_args()
    curves = {}
    for label, _, path in (plan.rpartition("=") for plan in args.plans):
        if not (points := read_gaps(Path(path))):
            parser.error(f"the history of {path} has no layout")
        curves[label or Path(path).stem] = points
    args.output.write_text("\n".join(draw(curves)), encoding="utf-8")


if __name__ == "__main__":
    main()
