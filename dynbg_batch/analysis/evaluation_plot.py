"""Evaluations as a figure."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dynbg_batch.analysis.evaluation import Curve, Evaluation

_LEAST_RATE = 1e-4  # where the logarithmic axis begins


def draw_curves(axes: Axes, curves: Mapping[str, Curve]) -> None:
    lines = []
    for curve in curves.values():
        points = np.arange(len(curve.false))
        steps = np.linspace(0, points[-1], 32 * points[-1] + 1)  # a straight piece bends on this axis
        lines += axes.plot(*(np.interp(steps, points, rates) for rates in curve))
    names = [f"{name} ({curve.area:.4f})" for name, curve in curves.items()]
    axes.set(xscale="log", xlim=(_LEAST_RATE, 1), ylim=(0, 1.01))
    axes.set(xlabel="false-positive rate", ylabel="true-positive rate")
    axes.grid(alpha=0.3)
    for text in axes.legend(lines, names, title="area under the curve", fontsize="small").get_texts():
        text.set_parse_math(False)


def plot_evaluations(evaluations: Mapping[str, Evaluation]) -> Figure:
    """Precision, recall and F as bars, and beside them the ROC curves, if there are scores. Dots are the masks."""
    curves = {name: roc for name, evaluation in evaluations.items() if (roc := evaluation.roc)}
    figure = Figure(figsize=(12 if curves else 6.5, max(4.5, 0.45 * len(evaluations))), layout="constrained")
    bars, *others = figure.subplots(1, 2 if curves else 1, squeeze=False)[0]
    places = np.arange(len(evaluations))
    for offset, label, name in [(-0.27, "precision", "precision"), (0, "recall", "recall"), (0.27, "F", "f_measure")]:
        values = [getattr(evaluation, name) for evaluation in evaluations.values()]
        bars.bar_label(bars.barh(places + offset, values, 0.25, label=label), fmt="%.3f", padding=2, fontsize="small")
    bars.set_yticks(places, list(evaluations), parse_math=False)
    bars.set(xlim=(0, 1.12), ylim=(len(places) - 0.3, -0.7))
    bars.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    if curves:
        draw_curves(others[0], curves)
        for name, line in zip(curves, list(others[0].lines), strict=True):
            others[0].plot(evaluations[name].false_positive_rate, evaluations[name].recall, "o", color=line.get_color())
    return figure
