"""The detector: arrays in, arrays out. Nothing here knows of files, Zarr or Dask."""
