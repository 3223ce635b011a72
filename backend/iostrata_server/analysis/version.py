"""Raise this with any change that alters a result, so that stored output is read and analysed again."""

ANALYSIS_VERSION = 19
