"""Results of loads that ran together."""
