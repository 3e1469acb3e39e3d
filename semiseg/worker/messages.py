"""Messages through the pipe between Slicer and its own worker, which run the same code. Nothing touches the disk."""

import io
import pickle
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine
from semiseg.imaging.geometry import Array

Message = dict[str, Any]

_MARK = b"\0SemiSeg"
_SIZE = struct.Struct("<Q")
_LONGEST_PREAMBLE = 1 << 16


@dataclass(frozen=True)
class Question:
    """What a call returns if it did nothing, because it needs a person's answer."""

    kind: str
    text: str
    detail: Any = None


class _Pickler(pickle.Pickler):
    """The two ends can have different versions of Python and numpy, and Slicer's may lack the readers' libraries."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return _array, (
                pickle.PickleBuffer(np.require(value, requirements=["C", "WRITEABLE"]).data),
                value.dtype.str,
                value.shape,
            )
        if isinstance(value, np.generic):
            return type(value.item()), (value.item(),)
        if isinstance(value, Path):
            return _path, (str(value),)
        if isinstance(value, Cine) and (value.dicom_images or value.nifti_header is not None):
            return replace(value, dicom_images=(), nifti_header=None).__reduce__()
        return NotImplemented


def _array(data: memoryview, dtype: str, shape: tuple[int, ...]) -> Array:
    return np.require(np.frombuffer(data, dtype).reshape(shape), requirements=["ALIGNED", "WRITEABLE"])


def _path(text: str) -> Path:
    return Path(text)


def encode(message: Message) -> list[bytes | memoryview]:
    """Arrays follow the pickle as parts of their own, which neither end copies: they must not change until sent."""
    body, arrays, framed = io.BytesIO(), list[pickle.PickleBuffer](), list[bytes | memoryview]()
    _Pickler(body, protocol=5, buffer_callback=arrays.append).dump(message)
    for part in (body.getbuffer(), *(array.raw() for array in arrays)):
        framed += _SIZE.pack(len(part)), part, bytes(-len(part) % _SIZE.size)
    return [_MARK, _SIZE.pack(sum(map(len, framed))), *framed]


def _decode(framed: memoryview) -> Message:
    parts = []
    while framed:
        (size,), framed = _SIZE.unpack_from(framed), framed[_SIZE.size :]
        parts.append(framed[:size])
        framed = framed[size + -size % _SIZE.size :]
    message: Message = pickle.loads(parts[0], buffers=parts[1:])
    return message


class Decoder:
    """Takes bytes as they arrive, and gives the messages that they complete."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Message]:
        self._buffer += data
        # An interpreter's start-up scripts can print before the worker takes the pipe over.
        while (mark := self._buffer.find(_MARK, 0, _LONGEST_PREAMBLE)) >= 0:
            start = mark + len(_MARK) + _SIZE.size
            if len(self._buffer) < start:
                return
            end = start + _SIZE.unpack_from(self._buffer, start - _SIZE.size)[0]
            if len(self._buffer) < end:
                return
            whole, self._buffer = self._buffer, self._buffer[end:]
            yield _decode(memoryview(whole)[start:end])
        if len(self._buffer) > _LONGEST_PREAMBLE:
            raise SemiSegError("the worker's Python prints text where SemiSeg expects its messages")


class Channel:
    """A blocking end of the pipes."""

    def __init__(self, source: IO[bytes], sink: IO[bytes]) -> None:
        self._sink, decoder = sink, Decoder()
        chunks = iter(lambda: source.read1(1 << 20), b"")  # type: ignore[attr-defined]
        self.incoming: Iterator[Message] = (message for chunk in chunks for message in decoder.feed(chunk))

    def send(self, **message: Any) -> None:
        self._sink.writelines(encode(message))
        self._sink.flush()
