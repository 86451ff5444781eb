"""From a sensor's readings to stretches of time, each with a value."""
