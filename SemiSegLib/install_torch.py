"""Run by a second, windowless Slicer: the PyTorch extension blocks while it installs, and then imports torch."""

import sys

import slicer

if __name__ == "__main__":
    status = 1
    try:
        from PyTorchUtils import PyTorchUtilsLogic

        PyTorchUtilsLogic().installTorch(torchVersionRequirement=sys.argv[1].removeprefix("torch"))
        status = 0
    finally:
        slicer.util.exit(status)
