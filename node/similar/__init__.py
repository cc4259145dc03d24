"""Similar cases, and the map of the store."""
