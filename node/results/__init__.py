"""The DICOM objects that go to the PACS."""
