"""The plots of the reports, sized so that their text can be read on a phone."""

import io
import math
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple, cast

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter

from ngram_lm.runtime.kernels import F64, I64

Place = SubFigure | None  # Where on a sheet to draw. Without one, a plot is a figure of its own.
Draw = Callable[[Place], Axes]

_WIDTH, _HEIGHT, _LEGEND_ROW = 4.3, 3.5, 0.19  # Inches.
_FONT_SIZE = 9
_ORDER_LABEL = "order of the model"
# Their numbers share no factor, so a method's pair is its own among the first 99.
_COLORS = ["black", *TABLEAU_COLORS]
_MARKERS = "osD^vPX<>"
_LINES = ["-", "--", ":", "-."]
_BAR_COLOR = "#8fb4d9"
_DOTS_AN_INCH = 200
_ID = re.compile(r'(\bid="|href="#|url\(#)([^")]+)')


class Curve(NamedTuple):
    label: str
    points: dict[float, float]
    method: int  # Its rank, which gives it the same colour in every plot.


def perplexity_by_order(curves: list[Curve], unit: str, place: Place = None) -> Axes:
    axes = _perplexities(curves, unit, place, columns=2)
    axes.set_xticks(_all_x(curves))
    axes.set_xlabel(_ORDER_LABEL, fontsize=_FONT_SIZE)
    return axes


def perplexity_by_size(curves: list[Curve], unit: str, place: Place = None) -> Axes:
    """A learning curve for each model."""
    axes = _perplexities(curves, unit, place, columns=1)
    sizes = _all_x(curves)
    axes.set_xscale("log")
    ticks, least_gap = sizes[-1:], (sizes[-1] / sizes[0]) ** (1 / 8)
    for size in reversed(sizes):  # Those whose labels would touch are left out.
        ticks += [size] * (size * least_gap < ticks[-1])
    axes.set_xticks(ticks, [f"{100 * size:g}%" for size in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("share of the corpus (log scale)", fontsize=_FONT_SIZE)
    return axes


def _all_x(curves: list[Curve]) -> list[float]:
    return sorted({x for curve in curves for x in curve.points})


def _perplexities(curves: list[Curve], unit: str, place: Place, columns: int) -> Axes:
    """The curves come best first. Those of one method differ in their lines and markers."""
    axes = _blank(len(curves), columns, place)
    for rank, curve in enumerate(curves):
        repeat = sum(other.method == curve.method for other in curves[:rank])
        axes.plot(
            *zip(*sorted(curve.points.items())),
            label=curve.label,
            color=_COLORS[curve.method % len(_COLORS)],
            marker=_MARKERS[(curve.method + repeat) % len(_MARKERS)],
            linestyle=_LINES[repeat % len(_LINES)],
            markersize=4.5,
            linewidth=1.2 if rank else 1.8,
            zorder=2 + 1 / (1 + rank),
        )
    values = [y for curve in curves for y in curve.points.values()]
    spread, label = max(values) / min(values), f"perplexity without OOV {unit}s"
    if spread > 8:
        label += " (log scale)"
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5) if spread < 200 else (1,)))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter("{x:,.10g}")
    _label(axes, label, columns)
    return axes


def matched_lengths(matched: Mapping[int, list[int]], place: Place = None) -> Axes:
    """A bar for each order of model, from the number of tokens that each length matched."""
    orders = sorted(matched)
    counts = np.array([matched[order] + [0] * (orders[-1] - order) for order in orders])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    bottoms = shares.cumsum(axis=1) - shares
    axes = _blank(orders[-1], 3, place)
    for index, depth in enumerate(np.linspace(0.2, 0.95, orders[-1])):
        bars = axes.bar(
            list(map(str, orders)),
            shares[:, index],
            bottom=bottoms[:, index],
            label=f"{index + 1}-gram",
            color=colormaps["Blues"](depth),
        )
        has_room = (shares[:, index] >= 0.05) & (len(orders) <= 7)
        axes.bar_label(
            bars,
            [f"{share:.0%}" if fits else "" for share, fits in zip(shares[:, index], has_room)],
            label_type="center",
            fontsize=_FONT_SIZE,
            color="white" if depth > 0.65 else "black",
        )
    axes.set_ylim(0, 1)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel(_ORDER_LABEL, fontsize=_FONT_SIZE)
    _label(axes, "share of the known test tokens", columns=3)
    return axes


def bits_per_byte(models: list[tuple[str, float]], place: Place = None) -> Axes:
    """A bar for each model, from the top down."""
    axes, rows = _blank(0, 1, place), range(len(models))
    bars = axes.barh(rows, [bits for _, bits in models], color=_BAR_COLOR)
    axes.bar_label(bars, fmt="%.4f", label_type="center", fontsize=_FONT_SIZE)
    axes.set_yticks(rows, [name for name, _ in models], parse_math=False)
    axes.invert_yaxis()
    axes.grid(False)
    axes.set_xlabel("bits per byte", fontsize=_FONT_SIZE)
    return axes


def histogram(counts: I64, edges: F64, marks: list[float], quantity: str) -> Axes:
    """Of records, on a logarithmic scale, with a line at each mark."""
    axes = _blank(0, 1, None)
    axes.stairs(counts, edges, fill=True, color=_BAR_COLOR)
    for mark in marks:
        axes.axvline(mark, color="black", linestyle="--", linewidth=1)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if edges[-1] < 300 * edges[0] else (1,)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel(f"{quantity} (log scale)", fontsize=_FONT_SIZE)
    axes.set_ylabel("records", fontsize=_FONT_SIZE)
    return axes


def picture(plots: Mapping[str, Draw], suffix: str) -> bytes:
    """The plots under their titles, two in a row, as a PNG, SVG or PDF file."""
    columns = min(len(plots), 2)
    rows = math.ceil(len(plots) / columns)
    sheet = Figure(layout="constrained")
    for place, (title, draw) in zip(sheet.subfigures(rows, columns, False).flat, plots.items()):
        draw(place).set_title(title, fontsize=_FONT_SIZE + 2)
    entries = max(sum(len(x.get_texts()) for x in place.legends) for place in sheet.subfigs)
    sheet.set_size_inches(columns * _WIDTH, rows * _height(entries, columns=2))
    sheet.savefig(file := io.BytesIO(), format=suffix[1:], dpi=_DOTS_AN_INCH)
    return file.getvalue()


def inline_svg(axes: Axes, name: str) -> str:
    """An `<svg>` element whose ids start with `name`.

    matplotlib's own ids are random, unless a global setting is changed, and repeat between figures.
    """
    file, figure = io.StringIO(), cast(Figure, axes.figure)
    figure.savefig(
        file, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    svg = file.getvalue()
    ids: dict[str, int] = {}
    return _ID.sub(
        lambda match: f"{match[1]}{name}-{ids.setdefault(match[2], len(ids))}",
        svg[svg.index("<svg") :],
    )


def _height(entries: int, columns: int) -> float:
    """A plot grows with its legend, so that the axes keep their size."""
    return _HEIGHT + _LEGEND_ROW * math.ceil(entries / columns)


def _blank(entries: int, columns: int, place: Place) -> Axes:
    figure = place or Figure((_WIDTH, _height(entries, columns)), layout="constrained")
    axes = figure.add_subplot(axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="0.9")
    axes.tick_params(labelsize=_FONT_SIZE)
    return axes


def _label(axes: Axes, quantity: str, columns: int) -> None:
    axes.set_ylabel(quantity, fontsize=_FONT_SIZE)
    axes.figure.legend(
        loc="outside lower center", ncols=columns, fontsize=_FONT_SIZE, frameon=False
    )
