"""A row's sums by block of the feed, from which errors allow for dependence."""
