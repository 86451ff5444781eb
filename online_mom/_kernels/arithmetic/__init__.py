"""Numbers with twice a double's digits, vector lanes, threads and memory."""
