"""`watch`: feeds, checkpoints and the refreshing display."""
