"""A module per question, each with `analyse(model, probe) -> xarray.Dataset`, and their tools."""
