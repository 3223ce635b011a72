"""The dashboard: API, stored results and the `iostrata` command."""

__version__ = "0.1.0"
