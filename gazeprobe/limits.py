"""Limits of size. Each lies far above real use; past one, gazeprobe refuses at once."""

TABLE_BYTES = 2 * 1024**3
CLIPS = 200_000
RECORDING_FRAMES = 2_000_000
WINDOWS_PER_CLIP = 1_000
MAP_VALUES_PER_CLIP = 200_000_000
TABLE_ROWS = 200
SHEET_FRAMES = 100
GROUPS = 500
LAG_FRAMES = 600
