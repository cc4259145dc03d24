"""The questions asked of a film. A check takes values and returns a frozen value; it opens nothing."""
