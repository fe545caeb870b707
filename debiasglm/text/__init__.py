"""The documents themselves as evidence of their labels."""
