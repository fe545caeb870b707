"""Formulas and their design matrices. The only user of patsy and formulaic."""
