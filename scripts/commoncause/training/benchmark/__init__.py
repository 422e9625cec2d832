"""The engines, timed against one another and against the processor."""
