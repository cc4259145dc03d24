"""An evaluation's plots."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from node.modelops.evaluate import Tally

BLUE, ORANGE = "#0072b2", "#d55e00"


def plot(tally: Tally, title: str, path: Path) -> None:
    figure = Figure(figsize=(15, 4.6), layout="constrained")
    figure.suptitle(title)
    spread, trade, groups = figure.subplots(1, 3)
    right, wrong = np.array(tally.scores[False]), np.array(tally.scores[True])
    if len(right) and len(wrong):
        for scores, label, colour in ((right, "rightly filed", BLUE), (wrong, "misfiled", ORANGE)):
            spread.hist(scores, bins=50, density=True, alpha=0.6, label=label, color=colour)
        spread.axvline(tally.threshold, color="black", linestyle="--", label="default threshold")
        spread.legend()
        steps = np.sort(right)[::-1][: max(len(right) // 10, 2)]
        caught = [100 * (wrong > step).mean() for step in steps]
        trade.step(1000 * (np.arange(len(steps)) + 1) / len(right), caught, where="post")
    spread.set(title="Identity scores", xlabel="log likelihood ratio", yticks=[])
    trade.set(title="The trade", xscale="log")
    trade.set(xlabel="false alerts per thousand follow-ups", ylabel="misfiles caught, %")
    for name, group, share in reversed(list(tally.figures())):
        if name == "Misfiles caught":
            groups.plot(np.multiply(share.interval(), 100), [group] * 2, color=BLUE)
            groups.plot(100 * share.value, group, "o", color=BLUE)
    groups.set(title="Misfiles caught, with 95% intervals", xlabel="%")
    figure.savefig(path, dpi=100)
