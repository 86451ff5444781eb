"""One table of fits, and its views: a frame, CSV, JSON and text."""
