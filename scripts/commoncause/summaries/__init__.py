"""A module per figure, each with `summarise(study) -> xarray.Dataset`: all that it shows."""
