class StoreError(Exception):
    """The store cannot be opened, read or written. The message says why, for the administrator."""
