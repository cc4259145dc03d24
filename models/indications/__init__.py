"""Predict likely findings from the reason for the exam."""
