"""Faults of a detector: marks that stay in one place from patient to patient."""
