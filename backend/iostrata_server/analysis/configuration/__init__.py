"""The lines that give a user's own hosts the settings that won. iostrata never applies them."""
