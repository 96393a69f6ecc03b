"""The HDF5 results file, and the shards from which it is merged. Nothing here imports torch."""
