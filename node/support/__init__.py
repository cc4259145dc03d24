"""Errors, logs, sockets, HTTP, folders and thread priorities."""
