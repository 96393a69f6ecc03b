"""Which device to run on, and what it is good at."""

import platform

import torch

from gazeprobe import ranks
from gazeprobe.data.study import processors
from gazeprobe.errors import GazeprobeError


def choose_device(name: str) -> torch.device:
    """The device for ``--device``: ``auto`` is CUDA where there is one, else the CPU."""
    available = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        name = "cuda" if available["cuda"] else "cpu"
    if not available[name]:
        raise GazeprobeError(f"--device {name} was asked for, but torch finds no such device. Use --device cpu.")
    if name == "cuda" and ranks.count() > 1:
        if ranks.local() >= torch.cuda.device_count():
            raise GazeprobeError(f"This machine has {torch.cuda.device_count()} GPUs. Start no more ranks on it.")
        torch.cuda.set_device(ranks.local())
    return torch.device(name)


def is_out_of_memory(error: Exception) -> bool:
    """Whether a device, or the processor's allocator, has refused memory."""
    words = ("out of memory", "can't allocate memory", "not enough memory", "_ALLOC_FAILED")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(word in str(error) for word in words)


def reduced_precision(device: torch.device) -> str | None:
    """The reduced precision that the hardware computes natively, if any."""
    if device.type == "cuda":
        # As fast as bf16 on tensor cores, with three more bits. A batch that overflows is run again in fp32.
        return "fp16" if torch.cuda.get_device_capability(device) >= (7, 0) else None
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return "bf16" if device.type == "cpu" and native else None


def decoding_threads(device: torch.device) -> int:
    """How many threads should decode: the cores that the model leaves free."""
    cores = processors() // ranks.on_this_machine()
    return min(max(cores // 4 if device.type == "cpu" else cores - 1, 2), 16)


def device_name(device: torch.device) -> str:
    """The kind of device, and the card's or the processor's name."""
    if device.type == "cuda":
        return f"cuda: {torch.cuda.get_device_name(device)}"
    return f"{device.type}: {torch.cpu.get_capabilities().get('cpu_name') or platform.machine()}"
