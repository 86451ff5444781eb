"""Moments within bins that adapt to the data, and what can be read from them."""
