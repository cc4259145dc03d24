"""Training and export. The only code that imports torch."""
