"""`aggregate` and `estimates`: a frame, wherever it lives, reduced to states."""
