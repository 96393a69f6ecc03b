"""Clips, gaze, video and geometry, with one reader per dataset or tracker. Nothing here imports torch."""
