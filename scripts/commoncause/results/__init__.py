"""From measurements of models to estimates, tables and marks on a figure."""
