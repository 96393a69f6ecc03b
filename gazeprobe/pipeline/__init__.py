"""The public functions, each joining data, model, store, measures and report for one command."""
