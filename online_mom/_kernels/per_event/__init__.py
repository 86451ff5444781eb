"""The compiled halves of the public classes: what is called after every event."""
