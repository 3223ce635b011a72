"""Stalls and slow spells that hosts' recorders have found."""
