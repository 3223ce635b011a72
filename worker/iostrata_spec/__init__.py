"""The models and the pure planning that the server and the worker share. Nothing here does I/O."""
