"""priorcheck: the DICOM node and its interfaces."""

__version__ = "0.1.0"
