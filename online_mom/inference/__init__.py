"""What is known about a fit beyond its parameters."""
