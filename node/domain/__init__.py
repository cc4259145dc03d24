"""The values that the whole node shares: a film, its patient, its result and its alerts."""
