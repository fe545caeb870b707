"""Models of the true values given the evidence."""
