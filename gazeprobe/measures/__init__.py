"""Hit rate, its controls and its intervals, computed from stored maps. Nothing here imports torch."""
