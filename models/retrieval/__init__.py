"""Similar cases: how films are compared, and how candidates are put in order."""
