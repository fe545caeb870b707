"""Regressions on units, such as counties, whose documents are what the experts label."""

from debiasglm.units.reading import read_units, rows_of_units

__all__ = ["read_units", "rows_of_units"]
