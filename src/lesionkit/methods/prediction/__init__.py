"""`predict fit` and `predict apply`."""
