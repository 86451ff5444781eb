"""`aggregate`: a frame, wherever it lives, reduced to one state."""
