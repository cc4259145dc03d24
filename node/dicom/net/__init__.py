"""DICOM over the network: the listener, and the clients for a PACS."""
