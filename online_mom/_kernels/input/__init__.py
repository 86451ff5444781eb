"""Users' values, columns, times and keys, checked and made plain."""
