"""`make bench`. docs/performance.md gives each figure's method."""
