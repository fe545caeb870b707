"""Audits of the sample and of the design."""
