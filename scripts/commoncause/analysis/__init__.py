"""Tools that any question uses to measure a model."""
