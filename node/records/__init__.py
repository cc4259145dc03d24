"""Patients' records in the store: taking films in, weighing them, and keeping their alerts."""
