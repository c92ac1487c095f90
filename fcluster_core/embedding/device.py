"""Where networks run, and in what precision."""

import torch

from fcluster_core.errors import FclusterError
from fcluster_core.settings import DeviceName


def choose_device(name: DeviceName) -> torch.device:
    """`auto` is CUDA where there is one. Asking for CUDA where there is none is an error."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise FclusterError("No CUDA device is available. Use --device cpu or --device auto.")
    return torch.device("cuda")


def mixed_precision(device: torch.device) -> torch.autocast:
    """16-bit arithmetic where the hardware has it: emulated, it is several times slower.

    bfloat16 has the range of float32, so training with it needs no scaling of the loss.
    """
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast("cuda", torch.bfloat16 if native else torch.float16)
    native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=native)
