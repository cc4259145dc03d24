"""Faster forms of the stored networks, derived on the machine that runs them."""
