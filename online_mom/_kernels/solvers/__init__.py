"""From sums to answers: least squares, sandwich errors and a family's formulas."""
