"""The picture of a model in two variables: region, constraints, contours, integer points and optimum."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import Normal, TickedStroke
from matplotlib.ticker import MaxNLocator

from modelang.analysis.rows import row_text
from modelang.calculus.features import features
from modelang.calculus.operations import LOGICAL
from modelang.compiler.matrix import Floats
from modelang.render.figures import COLOURS, GREY, plain
from modelang.render.plane import Plane, grid, segment
from modelang.rewrites.sos import has_ordered_sets
from modelang.solving.settings import Settings
from modelang.solving.solve import solve
from modelang.verdict.answers import Result, Status

_MOST_NAMED = len(COLOURS)
_MOST_LINES = 400
_MOST_LATTICE = 60
_ASPECT = 0.72
_ARROW = np.array([0.92, 0.88])
_REGION = "#d5e8f5"


def draw_region(axes: Any, plane: Plane, result: Result, window: Floats) -> list[Any]:
    """Draws on the axes, and gives the entries for a legend."""
    drawing = _Drawing(axes, plane, result, window)
    drawing.region()
    drawing.constraints()
    drawing.contours()
    drawing.lattice()
    drawing.optimum()
    names = [plain(plane.instance.variable_label(column)) for column in plane.columns]
    axes.set(xlim=window[:, 0], ylim=window[:, 1], xlabel=names[0], ylabel=names[1], box_aspect=_ASPECT)
    return drawing.legend


class _Drawing:
    def __init__(self, axes: Any, plane: Plane, result: Result, window: Floats) -> None:
        self.axes, self.plane, self.instance, self.result, self.window = axes, plane, plane.instance, result, window
        self.legend: list[Any] = []
        self.corners = plane.polygon(window)
        self.size = window[1] - window[0]
        side = int(np.clip(math.sqrt(5e7 / plane.width), 12, 240 if self.instance.tape else 12))
        points = grid(window, side)
        self.mesh = points.T.reshape(2, side, side)
        objective, activities, feasible = plane.evaluate(points)
        self.objective, self.feasible = objective.reshape(side, side), feasible.reshape(side, side)
        self.activities = activities.reshape(-1, side, side)
        # An implication means nothing between the whole values of its switch, so only points are drawn for it.
        self.is_logical = (plane.integer.any() or has_ordered_sets(self.instance)) and bool(
            features(self.instance).operations & LOGICAL
        )
        self._centre = window.mean(axis=0) if result.values is None else result.values[plane.columns]
        self._taken = [self._centre, window[0] + _ARROW * self.size]

    def region(self) -> None:
        if self.is_logical:
            return
        if len(self.plane.curved_rows):
            drawn = bool(self.feasible.any())
            self.axes.contourf(*self.mesh, self.feasible.astype(float), [0.5, 1.5], colors=[_REGION], zorder=0)
        else:
            drawn = bool(len(self.corners))
            # Where an equation leaves only a segment, the outline is all that there is to see.
            shares = self.corners / self.size
            is_thin = drawn and np.linalg.matrix_rank(shares - shares[0], 1e-6) < 2
            self.axes.fill(*self.corners.T, color=_REGION, linewidth=12 * is_thin, joinstyle="round", zorder=0)
        if drawn:
            label = "feasible if fractions were allowed" if self.plane.integer.any() else "feasible region"
            self.legend.append(Patch(color=_REGION, label=label))

    def constraints(self) -> None:
        """Of many rows, those that bound the region near the optimum get names, and the rest thin grey lines."""
        normals, limits, owners = self.plane.sides
        distances = np.abs(normals @ self._centre - limits) / np.hypot(*(normals * self.size).T)
        lines: dict[int, list[Floats]] = {}
        for side in sorted(np.argsort(distances)[:_MOST_LINES], key=lambda one: (distances[one], one)):
            if (ends := segment(self.window, normals[side], limits[side])) is not None:
                lines.setdefault(int(owners[side]), []).append(ends)
        bounds = [ends for owner in (-1, -2) for ends in lines.pop(owner, [])]
        self.axes.add_collection(LineCollection(bounds, colors="black", linewidths=0.9, zorder=2))
        curves = dict(zip(self.plane.curved_rows.tolist()[:_MOST_NAMED], self.activities, strict=False))
        wanted = list(lines)
        if len(lines) > _MOST_NAMED and len(self.corners):
            gaps = np.abs(normals @ self.corners.T - limits[:, None]).min(axis=1) / np.hypot(*(normals * self.size).T)
            touching = set(owners[gaps < 1e-6].tolist())
            wanted = [row for row in lines if row in touching]
        named = sorted([*curves, *wanted][:_MOST_NAMED])
        others = [ends for row, own in lines.items() if row not in named for ends in own]
        self.axes.add_collection(LineCollection(others, colors="#b5b5b5", linewidths=0.5, zorder=1))
        for row, colour in zip(named, cycle(COLOURS)):
            name, lower, upper = (
                self.instance.row_label(row),
                self.instance.row_lower[row],
                self.instance.row_upper[row],
            )
            effects = (
                [Normal()]
                if lower == upper
                else [Normal(), TickedStroke(spacing=9, angle=90, length=0.5, linewidth=0.8)]
            )
            for ends in lines.get(row, []):
                self.axes.plot(*ends.T, color=colour, linewidth=1.6, path_effects=effects, zorder=3)
            if row in curves and not self.is_logical:
                self._level(curves[row], sorted({lower, upper}), colors=[colour], linewidths=1.6, zorder=3)
            elif row in lines:
                self._name(lines[row][0], name, colour)
            text = f": {row_text(self.instance, row, 4)}" if self.instance.variable_count == 2 else ""
            self.legend.append(Line2D([], [], color=colour, label=plain(name + text, 95)))
        if others:
            self.legend.append(Line2D([], [], color="#b5b5b5", linewidth=0.8, label="other constraints"))

    def _name(self, ends: Floats, name: str, colour: str) -> None:
        """Along the line, as far as can be from the optimum, the arrow and the other names."""
        spots = ends[0] + np.outer([0.5, 0.35, 0.65, 0.2, 0.8], ends[1] - ends[0])
        room = [min(np.hypot(*(spot - one) / self.size) for one in self._taken) for spot in spots]
        bounded = ((spots >= self.plane.lower) & (spots <= self.plane.upper)).all(axis=1)
        self._taken.append(spots[np.argmax(np.minimum(room, 0.3) + 0.1 * bounded)])
        run, rise = ends[1] - ends[0]
        angle = math.degrees(math.atan(rise / run)) if run else 90.0
        style = {"rotation": angle, "transform_rotates_text": True, "rotation_mode": "anchor", "clip_on": True}
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.9}
        self.axes.text(
            *self._taken[-1], plain(name, 24), color=colour, ha="center", va="center", bbox=box, zorder=5, **style
        )

    def _level(self, heights: Floats, levels: list[float], **style: Any) -> Any:
        """Contours at those of the levels that the heights cross."""
        known = heights[np.isfinite(heights)]
        levels = [level for level in levels if known.size and known.min() < level < known.max()]
        return self.axes.contour(*self.mesh, np.ma.masked_invalid(heights), levels, **style) if levels else None

    def contours(self) -> None:
        known, goal, best = self.objective[np.isfinite(self.objective)], self.instance.goal, self.result.objective
        if goal is None or not known.size or np.ptp(known) <= 1e-12 * np.abs(known).max():
            return
        curved = self.instance.cost[self.instance.variable_count :].any()
        if curved:
            # The levels crowd towards the best values, which is where the shape matters.
            shares = np.linspace(0, 1, 9)[1:-1] ** 2
            heights = np.quantile(known, 1 - shares if self.instance.maximize else shares)
            levels = np.unique(np.round(heights, 2 - math.floor(math.log10(np.ptp(heights) or np.ptp(known)))))
        else:
            levels = np.array(MaxNLocator(8).tick_values(known.min(), known.max()))
            levels = levels if best is None else levels[np.abs(levels - best) > np.ptp(known) / 40]
            self._arrow()
        style = {"colors": [GREY], "linestyles": "dotted", "linewidths": 0.9, "zorder": 1}
        if (lines := self._level(self.objective, levels.tolist(), **style)) is not None:
            self.axes.clabel(lines, fontsize=8, fmt="%.6g")
        sense = "maximized" if self.instance.maximize else "minimized"
        self.legend.append(Line2D([], [], color=GREY, linestyle=":", label=plain(f"contours of {goal.name}, {sense}")))
        if best is not None:
            self._level(self.objective, [best], colors=["black"], linestyles="dashed", linewidths=1.1, zorder=4)

    def _arrow(self) -> None:
        """Square to the contours on the page, whatever the scales of the axes."""
        page = np.array([1.0, _ASPECT])
        slope = self.instance.cost[self.plane.columns] * self.size / page * (1 if self.instance.maximize else -1)
        step = 0.045 * slope / np.hypot(*slope) / page
        style = {"arrowstyle": "-|>", "color": "black", "shrinkA": 0, "shrinkB": 0}
        self.axes.annotate("", _ARROW + step, _ARROW - step, "axes fraction", arrowprops=style, zorder=6)
        self.axes.text(_ARROW[0], 0.96, "better", transform=self.axes.transAxes, ha="center", fontsize=9, zorder=6)

    def lattice(self) -> None:
        """Points where both variables are integers, and strokes where one is."""
        integer, (low, high) = self.plane.integer, self.window
        if not integer.any() or (self.size[integer] > _MOST_LATTICE).any():
            return
        steps = [
            np.arange(math.ceil(low[axis]), math.floor(high[axis]) + 1.0)
            if integer[axis]
            else np.linspace(low[axis], high[axis], 400)
            for axis in (0, 1)
        ]
        points = np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 2)
        feasible = self.plane.evaluate(points)[2]
        size = min(5.0, 100 / self.size.max()) if integer.all() else 2.0
        if integer.all():
            self.axes.plot(*points[~feasible].T, ".", color="#c4c4c4", markersize=size, zorder=1)
        label = "feasible integer points" if integer.all() else "feasible points"
        self.legend += self.axes.plot(*points[feasible].T, "o", color="#123a5a", markersize=size, zorder=4, label=label)
        for axis, whole in zip((self.axes.xaxis, self.axes.yaxis), integer, strict=True):
            axis.get_major_locator().set_params(integer=bool(whole))

    def optimum(self) -> None:
        instance, result = self.instance, self.result
        if self.plane.integer.any() and instance.variable_count == 2 and not instance.tape and instance.goal:
            relaxed = solve(replace(instance, integer=np.zeros(2, bool)), Settings())
            if relaxed.values is not None and relaxed.objective != result.objective:
                self._mark(relaxed, "optimum with fractions", marker="D", markersize=7, markerfacecolor="white")
        if result.values is not None:
            words = {Status.optimal: "optimum", Status.locally_optimal: "local optimum"}
            label = words.get(result.status, "best point found") if instance.goal else "point found"
            self._mark(result, label, marker="*", markersize=17, markerfacecolor="#ffd21f")

    def _mark(self, result: Result, label: str, **style: Any) -> None:
        assert result.values is not None
        point = result.values[self.plane.columns]
        across, up = np.where(np.abs(point) < 1e-6 * self.size, 0.0, point)
        value = f": {self.instance.goal.name} = {result.objective:.6g}" if self.instance.goal else ""
        label = plain(f"{label} ({across:.5g}, {up:.5g}){value}", 80)
        self.legend += self.axes.plot(*point, linestyle="", markeredgecolor="black", zorder=6, label=label, **style)
