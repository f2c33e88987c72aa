"""Using a trained model on rows: predictions, measurements and weights."""
