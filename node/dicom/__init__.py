"""DICOM in and out: files into films, the listener, and the PACS client."""

import logging
import warnings

# The libraries' remarks on a bad value quote it, and it may be a patient's. We report faults in our own words.
warnings.filterwarnings("ignore", module=r"(pydicom|highdicom|pynetdicom|openjpeg|rle)(\.|$)")
for _name in ("pydicom", "highdicom", "pynetdicom", "pylibjpeg", "openjpeg"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())
