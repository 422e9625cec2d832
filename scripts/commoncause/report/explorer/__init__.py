"""The explorer: a section of the report that runs the study's models in the browser."""
