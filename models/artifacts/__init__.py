"""Detector artifacts: marks that stay in one place from patient to patient."""
