"""Choosing where the networks run, and in which precision."""

from dataclasses import dataclass

import torch

from semiseg.errors import SemiSegError, first_line


@dataclass(frozen=True)
class Device:
    torch_device: torch.device
    description: str  # which device, and why

    @property
    def fast_dtype(self) -> torch.dtype | None:
        """The 16-bit type that this device computes natively, if any."""
        if self.torch_device.type == "cuda":
            return torch.bfloat16 if torch.cuda.get_device_capability(self.torch_device)[0] >= 8 else torch.float16
        # oneDNN also offers bfloat16 where it must emulate it, which is slower than float32.
        native = self.torch_device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
        return torch.bfloat16 if native else None

    def autocast(self, enabled: bool = True) -> torch.autocast:
        dtype = self.fast_dtype if enabled else None
        return torch.autocast(
            self.torch_device.type if self.fast_dtype else "cpu", dtype=dtype, enabled=dtype is not None
        )


def choose_device(name: str = "auto") -> Device:
    """A named device is used or refused. Only "auto" falls back: CUDA, then MPS, then the CPU."""
    if name == "auto":
        reasons: list[str] = []
        for kind in ("cuda", "mps"):
            fault = _fault(torch.device(kind))
            if fault is None:
                return _described(torch.device(kind), reasons or ["it passed a trial run"])
            reasons.append(f"no {kind.upper()}: {fault}")
        return _described(torch.device("cpu"), reasons)
    kind, colon, index = name.partition(":")
    if kind not in ("cpu", "cuda", "mps") or (colon and not (kind == "cuda" and index.isdecimal())):
        raise SemiSegError(f"the device must be auto, cpu, cuda, cuda:N or mps, got {name!r}")
    device = torch.device(kind, int(index)) if colon else torch.device(kind)
    if kind != "cpu" and (fault := _fault(device)):
        raise SemiSegError(f"the device {name} cannot be used: {fault}")
    return _described(device, ["as asked"])


def _described(device: torch.device, reasons: list[str]) -> Device:
    name = f"{device}, {torch.cuda.get_device_name(device)}" if device.type == "cuda" else str(device)
    return Device(device, f"{name} ({'; '.join(reasons)})")


def _fault(device: torch.device) -> str | None:
    """Why an accelerator cannot be used. Being listed is not enough: a build can lack the GPU's kernels."""
    if device.type == "cuda" and not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        return "this torch is a CPU-only build"
    if device.type == "cuda" and not torch.cuda.is_available():
        return "no NVIDIA GPU with a working driver"
    if device.type == "mps" and not torch.backends.mps.is_available():
        return "no Apple GPU"
    try:
        ones = torch.ones(1, 1, 3, 3, device=device)
        result = torch.nn.functional.conv2d(ones, ones).relu().item()
    except RuntimeError as error:
        return f"a trial run failed ({first_line(error)})"
    return None if result == 9 else "a trial run gave a wrong result"
