"""What follows from a fit: predictions, slopes and forecasts."""
