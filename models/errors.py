class ModelError(Exception):
    """A model cannot be loaded, run or fitted. The message says why, for the administrator."""
