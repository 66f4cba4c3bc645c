"""The plots of a comparison, sized so that their text can be read on a phone."""

import io
import math
import re
from collections.abc import Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, PercentFormatter

Curves = Mapping[str, Mapping[float, float]]  # For each label, best first, the y at each x.

_WIDTH, _HEIGHT, _LEGEND_ROW = 4.3, 3.5, 0.19  # Inches.
_FONT_SIZE = 9
_ORDER_LABEL = "order of the model"
# Their numbers share no factor, so a method's pair is its own among the first 99.
_COLORS = ["black", *TABLEAU_COLORS]
_MARKERS = "osD^vPX<>"
_ID = re.compile(r'(\bid="|href="#|url\(#)([^")]+)')


def perplexity_by_order(curves: Curves, unit: str) -> Figure:
    figure, axes = _perplexities(curves, unit, columns=2)
    axes.set_xticks(_all_x(curves))
    axes.set_xlabel(_ORDER_LABEL, fontsize=_FONT_SIZE)
    return figure


def perplexity_by_size(curves: Curves, unit: str) -> Figure:
    """A learning curve for each model."""
    figure, axes = _perplexities(curves, unit, columns=1)
    sizes = _all_x(curves)
    axes.set_xscale("log")
    ticks, least_gap = sizes[-1:], (sizes[-1] / sizes[0]) ** (1 / 8)
    for size in reversed(sizes):  # Those whose labels would touch are left out.
        ticks += [size] * (size * least_gap < ticks[-1])
    axes.set_xticks(ticks, [f"{100 * size:g}%" for size in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("share of the corpus (log scale)", fontsize=_FONT_SIZE)
    return figure


def _all_x(curves: Curves) -> list[float]:
    return sorted({x for curve in curves.values() for x in curve})


def _perplexities(curves: Curves, unit: str, columns: int) -> tuple[Figure, Axes]:
    """Styles go by rank, so a plot of only the first curves gives each the same one."""
    figure, axes = _blank(len(curves), columns)
    for rank, (name, curve) in enumerate(curves.items()):
        axes.plot(
            *zip(*sorted(curve.items())),
            label=name,
            color=_COLORS[rank % len(_COLORS)],
            marker=_MARKERS[rank % len(_MARKERS)],
            markersize=4.5,
            linewidth=1.2 if rank else 1.8,
            zorder=2 + 1 / (1 + rank),
        )
    values = [y for curve in curves.values() for y in curve.values()]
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
    return figure, axes


def matched_lengths(matched: Mapping[int, list[int]]) -> Figure:
    """A bar for each order of model, from the number of tokens that each length matched."""
    orders = sorted(matched)
    counts = np.array([matched[order] + [0] * (orders[-1] - order) for order in orders])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    bottoms = shares.cumsum(axis=1) - shares
    figure, axes = _blank(orders[-1], columns=3)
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
    return figure


def inline_svg(figure: Figure, name: str) -> str:
    """An `<svg>` element whose ids start with `name`.

    matplotlib's own ids are random, unless a global setting is changed, and repeat between figures.
    """
    file = io.StringIO()
    figure.savefig(
        file, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    svg = file.getvalue()
    ids: dict[str, int] = {}
    return _ID.sub(
        lambda match: f"{match[1]}{name}-{ids.setdefault(match[2], len(ids))}",
        svg[svg.index("<svg") :],
    )


def _blank(entries: int, columns: int) -> tuple[Figure, Axes]:
    """The figure grows with its legend, so that the axes keep their size."""
    height = _HEIGHT + _LEGEND_ROW * math.ceil(entries / columns)
    figure = Figure((_WIDTH, height), layout="constrained")
    axes = figure.add_subplot(axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="0.9")
    axes.tick_params(labelsize=_FONT_SIZE)
    return figure, axes


def _label(axes: Axes, quantity: str, columns: int) -> None:
    axes.set_ylabel(quantity, fontsize=_FONT_SIZE)
    axes.figure.legend(
        loc="outside lower center", ncols=columns, fontsize=_FONT_SIZE, frameon=False
    )
