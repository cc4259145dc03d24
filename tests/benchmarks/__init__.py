import models  # noqa: F401 - it turns ONNX Runtime's telemetry off, and must come first
