"""The values that options take, the default first. Imports nothing, so that ``--help`` stays quick."""

DEVICES = ("auto", "cpu", "cuda", "mps")
PRECISIONS = ("auto", "fp32", "bf16", "fp16")
METHODS = ("auto", "cam", "hirescam", "gradcam", "integrated-gradients", "occlusion", "attention")
GAZE_INPUTS = ("uniform", "real")
TARGETS = ("true", "predicted")
SCALES = ("frame", "clip", "sigmoid", "class-softmax")
INTERPOLATIONS = ("linear", "nearest")
EVENTS = ("fixations", "all")
FLOWS = ("tvl1", "dis", "frames")
CONSENSUSES = ("probabilities", "logits")
INPUT_CHANNELS = {"rgb": 3, "flow": 2, "gaze": 1}
FORMATS = ("table", "csv", "json", "markdown", "latex")

# The method of maps that were made elsewhere.
SUPPLIED = "supplied"
# The share of each frame that `sanity` masks.
MASKED_AREA = 0.2
