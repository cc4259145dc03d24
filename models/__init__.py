"""Pixels in, numbers out. Knows no DICOM and no database."""

import os

# ONNX Runtime reports to its makers unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
