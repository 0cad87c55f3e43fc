"""Readers of other tools' logs. Each gives `Log`s, and another feature makes comparisons of them."""
