"""The training loop, its engines, checkpoint selection and resume. Needs no xarray or Snakemake."""
