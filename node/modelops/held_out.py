"""Figures that only a fit can give, since they need the fit done again with something left out."""

from collections.abc import Iterator
from dataclasses import replace

from models.calibration.fit_gate import GateExamples, fit_gate
from models.calibration.fit_identity import METHODS, Trials, cross_validated, losses_when_missing


def laterals_left_out(examples: GateExamples) -> Iterator[str]:
    found = []
    for index, copies in enumerate(examples.laterals if len(examples.laterals) > 1 else []):
        gate = fit_gate(replace(examples, laterals=examples.laterals[:index] + examples.laterals[index + 1 :]))
        found.append([gate.refusal(identity) is not None for identity in copies])
    if found:
        copied = [skipped for each in found for skipped in each[1:]]
        yield (
            f"Laterals skipped by a gate fitted on the others: {sum(each[0] for each in found)} of {len(found)}, "
            f"and {sum(copied)} of {len(copied)} altered copies of them."
        )


def imputers_compared(trials: Trials) -> Iterator[str]:
    for method in METHODS:
        losses = losses_when_missing(trials, cross_validated(trials, method))
        yield f"Log loss when filling by {method}: " + ", ".join(
            f"{loss:.5f} at {rate:.0%}" for rate, loss in losses.items()
        )
