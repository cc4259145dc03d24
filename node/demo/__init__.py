"""The demo: the real node and a small PACS, talking DICOM on loopback."""
