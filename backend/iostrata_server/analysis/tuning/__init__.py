"""Results of a search for better settings."""
