"""Fitting the calibration on films with known answers, and measuring the pipeline on them."""
