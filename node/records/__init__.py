"""Patients' records in the store: taking films in, checking them, and keeping their alerts."""
