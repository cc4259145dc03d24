"""Fitting the calibration: the gate, the thresholds and the regressions. Needs no torch."""
