"""ROC and precision-recall plots of the verification protocols."""

import io
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve, roc_curve

from fcluster_core.evaluation.protocols import Run
from fcluster_core.report.colours import PALETTE

PLOTS = "roc.png", "precision-recall.png"


def draw_curves(results: Mapping[str, Sequence[Run]]) -> Iterator[bytes]:
    """A PNG for each of `PLOTS`, with a panel for each protocol. A curve is its runs' mean."""
    for is_roc in (True, False):
        figure = Figure((4.2 * len(results), 4), layout="constrained")
        x = np.geomspace(1e-3, 1, 200) if is_roc else np.linspace(0, 1, 200)
        for axes, (protocol, runs) in zip(
            figure.subplots(1, len(results), sharey=True, squeeze=False)[0],
            results.items(),
            strict=True,
        ):
            for name, colour in zip(runs[0].distances, PALETTE, strict=False):
                curves = []
                for run in runs:
                    if is_roc:
                        across, up, _ = roc_curve(run.same, -run.distances[name])
                    else:
                        up, across = (
                            v[::-1]
                            for v in precision_recall_curve(run.same, -run.distances[name])[:2]
                        )
                    curves.append(np.interp(x, across, up))
                axes.plot(x, np.mean(curves, axis=0), color=colour, label=name)
            labels = (
                ("False accept rate", "True accept rate") if is_roc else ("Recall", "Precision")
            )
            axes.set(
                title=protocol.capitalize(),
                xlabel=labels[0],
                ylabel=labels[1],
                xscale="log" if is_roc else "linear",
            )
            axes.label_outer()
            axes.grid(alpha=0.3)
            axes.legend(loc="lower right" if is_roc else "lower left")
        figure.savefig(file := io.BytesIO(), format="png", dpi=110)
        yield file.getvalue()
