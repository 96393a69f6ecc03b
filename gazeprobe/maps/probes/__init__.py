"""What an analysis adds to the model pass. Each probe sees every batch, and adds arrays with a row for each window."""

from gazeprobe.maps.probes.ablation import Ablation
from gazeprobe.maps.probes.base import Probe
from gazeprobe.maps.probes.pooling import Pooling
from gazeprobe.maps.probes.sanity import Sanity

PROBES: dict[str, type[Probe]] = {"ablation": Ablation, "pooling": Pooling, "sanity": Sanity}
