"""Saving and loading: an analysis as plain data that holds no text of the table."""
