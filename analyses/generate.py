"""Writes all that the benchmarks run on.

python -m analyses.generate FOLDER
"""

import sys
from pathlib import Path

from analyses import studies, workload

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    workload.write_model(folder / "model.safetensors")
    workload.write_inception(folder / "inception.safetensors")
    workload.write_gaze_model(folder / "gaze.safetensors")
    workload.write_clips(folder)
    studies.write_small_model(folder)
    studies.write_studies(folder)
