"""Every film of an archive, in date order, each against the earlier ones."""
