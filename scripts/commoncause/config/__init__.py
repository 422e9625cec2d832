"""The study's settings: their schema, how they are read, and the recipe that they imply."""
