"""Frames, columns, codebooks and blocks of rows."""
