"""Recordings: finding them, telling when they began, and decoding them. Nothing here knows of Zarr or Dask."""
