"""The processes that train one model together under torchrun. Without torchrun, the team is this process alone."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import torch
from torch import Tensor, distributed

from semiseg.device import Device, choose_device

Value = TypeVar("Value")

_PATIENCE = timedelta(hours=6)  # the others wait while the leader prepares a large dataset


@contextmanager
def joining(device: str) -> Iterator[Device]:
    """Gives this process's device: under torchrun, each has a GPU of its own."""
    chosen = choose_device(device)
    if "LOCAL_RANK" not in os.environ:
        yield chosen
        return
    if cuda := chosen.torch_device.type == "cuda":
        chosen = choose_device(device if ":" in device else f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(chosen.torch_device)
    distributed.init_process_group("nccl" if cuda and distributed.is_nccl_available() else "gloo", timeout=_PATIENCE)
    try:
        yield chosen
    finally:
        distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if size() > 1 else 0


def leading() -> bool:
    """The leader alone validates and writes."""
    return rank() == 0


def from_leader(value: Value) -> Value:
    """Everyone gets the leader's value, and waits for it."""
    box = [value]
    if size() > 1:
        distributed.broadcast_object_list(box)
    return box[0]


def average_gradients(weights: Iterable[Tensor]) -> None:
    """For the small helpers that take steps of their own, outside DistributedDataParallel."""
    for weight in weights if size() > 1 else ():
        if weight.grad is not None:
            distributed.all_reduce(weight.grad.div_(size()))
