"""A row of running sums: its layout, and all the arithmetic on it."""
