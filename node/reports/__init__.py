"""What radiologists wrote: how it comes in, and what it says."""
