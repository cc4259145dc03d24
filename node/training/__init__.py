"""From a site's films to a model in use: the sources that need DICOM or the store, and the steps around training."""
