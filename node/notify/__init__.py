"""Messages to people and to other systems."""
