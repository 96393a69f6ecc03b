"""Runnable studies. Start each from the repository's root, as ``python -m analyses.NAME``."""
