"""Real recordings that a newcomer can open before measuring anything."""
