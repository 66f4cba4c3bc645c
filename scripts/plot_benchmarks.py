#!/usr/bin/env python3
"""Draws the first table of docs/benchmarks.md as docs/benchmarks.png."""

from itertools import dropwhile, takewhile
from pathlib import Path

from matplotlib.figure import Figure

PAGE = Path(__file__).resolve().parent.parent / "docs" / "benchmarks.md"


def first_table(page: Path) -> list[list[str]]:
    """The cells of each row below the heading."""
    lines = dropwhile(lambda line: not line.startswith("|"), page.read_text("utf-8").splitlines())
    return [line.strip("| ").split(" | ") for line in takewhile(bool, lines)][2:]


def main() -> None:
    rows = first_table(PAGE)
    names = [row[0].replace("`", "") for row in rows]
    speed_ups = [float(row[-1].strip("*×")) for row in rows]
    figure = Figure(figsize=(8, 0.32 * len(rows) + 0.8), layout="constrained")
    axes = figure.subplots()
    colours = ["#0072b2" if speed_up >= 1 else "#d55e00" for speed_up in speed_ups]
    bars = axes.barh(names, [speed_up - 1 for speed_up in speed_ups], left=1, color=colours)
    axes.bar_label(bars, [f"{speed_up:g}×" for speed_up in speed_ups], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xlim(min(speed_ups) / 2.5, max(speed_ups) * 2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("Speed-up over KenLM, at 10M tokens (log scale)")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PAGE.with_suffix(".png"), dpi=100)


if __name__ == "__main__":
    main()
