"""Saved state: its bytes, its older formats, files and pickles."""
