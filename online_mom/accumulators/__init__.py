"""Running sums, and turning users' columns into arrays for them."""
