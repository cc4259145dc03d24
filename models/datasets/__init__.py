"""Labelled films to train, fit and measure on."""
