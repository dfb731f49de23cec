"""Draws docs/benchmark.svg from the tables in docs/performance.md. It needs matplotlib.

Usage: python3 scripts/plot_benchmark.py
"""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent.parent / "docs"
BASELINE = "Write and read"
LINES = {
    "zcopy allocated": ("#0044aa", "-"),
    "zcopy wrapped": ("#3399dd", "-"),
    "zcopy pipeline, wrapped": ("#22aa88", "-"),
    "Raw OpenCL, best": ("#777777", ":"),
    "Boost `mapped_view`": ("#ee7733", "--"),
    "OpenCV `UMat`, best": ("#cc3311", "--"),
}


def device_tables() -> dict[str, dict[str, list[str]]]:
    """For each section with a race in it, the cells of its table by the first."""
    tables = {}
    for section in (DOCS / "performance.md").read_text().split("\n## "):
        rows = [line.split("|") for line in re.findall(r"^\|(.*)\|$", section, re.MULTILINE)]
        table = {row[0].strip(): [cell.strip() for cell in row[1:]] for row in rows}
        if "" in table and BASELINE in table:
            tables[section.splitlines()[0]] = table
    return tables


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "zcopy", "font.size": 9})
    tables = device_tables()
    figure, panels = plt.subplots(1, len(tables), figsize=(11, 3.6), layout="constrained")
    for panel, (device, table) in zip(panels, tables.items(), strict=True):
        for name, (colour, style) in LINES.items():
            pairs = zip(table[BASELINE], table[name], strict=True)
            speeds = [float(baseline) / float(time) for baseline, time in pairs]
            panel.plot(table[""], speeds, style, color=colour, label=name.replace("`", ""))
        panel.set_title(device)
        panel.set_ylim(bottom=0)
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("Times as fast as write and read")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(DOCS / "benchmark.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
