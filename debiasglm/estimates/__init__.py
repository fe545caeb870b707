"""Named values with a covariance: their tests, transforms and tables."""
