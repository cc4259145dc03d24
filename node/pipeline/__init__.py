"""A study's states: receiving, waiting for priors, analysing, sending, and then done, skipped or failed.

Each stage is a thread that takes its work from the store and writes its outcome back, so any of them can be
stopped at any moment and started again.
"""
