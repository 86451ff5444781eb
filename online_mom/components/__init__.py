"""river components that have no counterpart among the estimators."""
