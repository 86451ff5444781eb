"""Many states of any accumulator or estimator, by time or by key."""
