"""The values that options take, the default first. Imports nothing, so that ``--help`` stays quick."""

DEVICES = ("auto", "cpu", "cuda", "mps")
PRECISIONS = ("auto", "fp32", "bf16", "fp16")
METHODS = ("auto", "cam", "hirescam", "gradcam", "integrated-gradients", "occlusion")
GAZE_INPUTS = ("uniform", "real")
TARGETS = ("true", "predicted")
SCALES = ("frame", "clip", "sigmoid", "class-softmax")
INTERPOLATIONS = ("linear", "nearest")
EVENTS = ("fixations", "all")
FORMATS = ("table", "csv", "json", "markdown", "latex")
