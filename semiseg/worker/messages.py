"""Messages through a pipe: a JSON header, then the bytes of its arrays. Nothing touches the disk."""

import json
import math
import struct
from collections.abc import Iterator
from dataclasses import asdict
from typing import IO, Any

import numpy as np

from semiseg.errors import SemiSegError
from semiseg.imaging.cine import Cine, Subject
from semiseg.imaging.geometry import Geometry

Message = dict[str, Any]  # its values are JSON's, or numpy arrays

_MARK = b"\0SemiSeg"
_SIZES = struct.Struct("<QQ")
_LONGEST_PREAMBLE = 1 << 16


def encode(message: Message) -> bytes:
    arrays = {key: np.ascontiguousarray(value) for key, value in message.items() if isinstance(value, np.ndarray)}
    values = {key: value for key, value in message.items() if key not in arrays}
    header = json.dumps([values, [(key, array.dtype.str, array.shape) for key, array in arrays.items()]]).encode()
    sizes = _SIZES.pack(len(header), sum(array.nbytes for array in arrays.values()))
    return b"".join([_MARK, sizes, header, *(array.reshape(-1).view(np.uint8).data for array in arrays.values())])


class Decoder:
    """Takes bytes as they arrive, and gives the messages that they complete."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Message]:
        self._buffer += data
        # An interpreter's start-up scripts can print before the worker takes the pipe over.
        while (mark := self._buffer.find(_MARK, 0, _LONGEST_PREAMBLE)) >= 0:
            start = mark + len(_MARK) + _SIZES.size
            if len(self._buffer) < start:
                return
            header_size, array_size = _SIZES.unpack_from(self._buffer, start - _SIZES.size)
            offset, end = start + header_size, start + header_size + array_size
            if len(self._buffer) < end:
                return
            whole, self._buffer = self._buffer, self._buffer[end:]
            message, layouts = json.loads(whole[start:offset])
            for key, dtype, shape in layouts:
                message[key] = np.frombuffer(whole, dtype, math.prod(shape), offset).reshape(shape).copy()
                offset += message[key].nbytes
            yield message
        if len(self._buffer) > _LONGEST_PREAMBLE:
            raise SemiSegError("the worker's Python prints text where SemiSeg expects its messages")


class Channel:
    """A blocking end of the pipes."""

    def __init__(self, source: IO[bytes], sink: IO[bytes]) -> None:
        self._sink, decoder = sink, Decoder()
        chunks = iter(lambda: source.read1(1 << 20), b"")  # type: ignore[attr-defined]
        self.incoming: Iterator[Message] = (message for chunk in chunks for message in decoder.feed(chunk))

    def send(self, **message: Any) -> None:
        self._sink.write(encode(message))
        self._sink.flush()


def pack_cine(cine: Cine) -> Message:
    return {
        "pixels": cine.pixels,
        "geometry": cine.geometry.as_dict(),
        "frame_times_ms": cine.frame_times_ms,
        "subject": asdict(cine.subject),
        "synthetic": cine.synthetic,
    }


def unpack_cine(message: Message) -> Cine:
    return Cine(
        pixels=message["pixels"],
        geometry=Geometry.from_dict(message["geometry"]),
        frame_times_ms=message["frame_times_ms"] and tuple(message["frame_times_ms"]),
        subject=Subject(**message["subject"]),
        synthetic=message["synthetic"],
    )
