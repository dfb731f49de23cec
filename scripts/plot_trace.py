"""Draws the pipeline sample's trace as an SVG: its serial run above its overlapped one.

Usage: python3 scripts/plot_trace.py trace.json > docs/trace.svg
"""

import json
import sys
from typing import Any

COLOURS = {"upload": "#4477aa", "kernel": "#ee6677", "download": "#228833"}
LEFT, WIDTH, ROW = 110, 680, 26

Span = dict[str, Any]


def second_run(spans: list[Span]) -> list[Span]:
    """The sample runs each pipeline twice, and the first run warms it up."""
    return sorted(spans, key=lambda span: span["ts"])[len(spans) // 2 :]


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        spans = [event for event in json.load(file) if event["name"] in COLOURS]
    tracks = sorted({span["tid"] for span in spans if span["name"] == "kernel"})
    runs = {
        label: second_run([span for span in spans if span["tid"] in ids])
        for label, ids in (("1 stream", tracks[:1]), (f"{len(tracks) - 1} streams", tracks[1:]))
    }
    lengths = {
        label: max(s["ts"] + s["dur"] for s in run) - run[0]["ts"] for label, run in runs.items()
    }
    scale = WIDTH / max(lengths.values())
    height = ROW * (len(tracks) + 3)
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{height}" font-family="sans-serif" font-size="12">'
    )
    print('<rect width="100%" height="100%" fill="white"/>')
    for index, (name, colour) in enumerate(COLOURS.items()):
        print(f'<text x="{LEFT + 90 * index}" y="16" fill="{colour}">&#9632; {name}</text>')
    for gap, (label, run) in enumerate(runs.items(), start=1):
        top = ROW * (min(tracks.index(span["tid"]) for span in run) + gap)
        print(f'<text x="4" y="{top + 10}">{label}</text>')
        print(f'<text x="4" y="{top + 24}">{lengths[label]:.0f} &#181;s</text>')
        for span in run:
            x = LEFT + (span["ts"] - run[0]["ts"]) * scale
            y = ROW * (tracks.index(span["tid"]) + gap)
            print(
                f'<rect x="{x:.1f}" y="{y}" width="{span["dur"] * scale:.1f}" height="{ROW - 4}" fill="{COLOURS[span["name"]]}"/>'
            )
    print("</svg>")


if __name__ == "__main__":
    main()
