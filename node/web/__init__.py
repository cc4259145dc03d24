"""The node over HTTP: the review pages, health and metrics."""
