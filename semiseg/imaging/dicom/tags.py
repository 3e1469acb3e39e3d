"""Reading a file's attributes, as tolerantly as real files need."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

from semiseg.errors import SemiSegError, first_line
from semiseg.imaging.dicom.source import Source

MR_CLASSES = (uid.MRImageStorage, uid.EnhancedMRImageStorage, uid.LegacyConvertedEnhancedMRImageStorage)
_REMEMBERED = 20_000


@cache
def tag_of(keyword: str) -> BaseTag:
    return Tag(keyword)


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """Name the file in any failure."""
    try:
        # pydicom warns of harmless flaws, and quotes patient data when it does.
        with warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError:
        raise
    except SemiSegError as error:
        raise SemiSegError(f"{source.path.name} {error}") from error
    except (FileNotFoundError, PermissionError) as error:
        raise SemiSegError(f"{source.path.name} cannot be opened ({first_line(error)})") from error
    except Exception as error:  # a damaged file can make pydicom raise nearly anything
        raise SemiSegError(f"{source.path.name} is truncated or damaged ({first_line(error)})") from error


class Tags:
    """The attributes of one image. The first of its data sets that has an attribute gives its value."""

    def __init__(self, *layers: Dataset, memory: dict[Any, tuple[str, ...]] | None = None) -> None:
        self._encoding = layers[-1].original_character_set
        self._elements = {int(tag): element for layer in reversed(layers) for tag, element in layer.items()}
        # Converting is most of pydicom's time, and a study's files repeat nearly all their values.
        self._memory = {} if memory is None else memory

    def texts(self, keyword: str) -> tuple[str, ...]:
        number = int(tag_of(keyword))
        element = self._elements.get(number)
        if not isinstance(element, RawDataElement):
            return () if element is None else _texts(element.value)
        key = number, element.VR, element.value, element.is_little_endian, str(self._encoding)
        if key not in self._memory:
            if len(self._memory) > _REMEMBERED:
                self._memory.clear()
            try:
                self._memory[key] = _texts(convert_raw_data_element(element, encoding=self._encoding).value)
            except (ValueError, OverflowError):  # such as text where a number belongs
                self._memory[key] = ()
        return self._memory[key]

    def text(self, *keywords: str) -> str:
        """Of the first attribute that has a value."""
        for keyword in keywords:
            if values := self.texts(keyword):
                return "\\".join(values)
        return ""

    def numbers(self, keyword: str) -> tuple[float, ...]:
        return _numbers(self.texts(keyword))

    def number(self, *keywords: str) -> float | None:
        for keyword in keywords:
            if values := self.numbers(keyword):
                return values[0]
        return None

    @property
    def is_mr(self) -> bool:
        return self.text("Modality") == "MR" or self.text("SOPClassUID") in MR_CLASSES


def _texts(value: Any) -> tuple[str, ...]:
    values = value if isinstance(value, MultiValue | list) else [value]
    return tuple(text for item in values if item is not None and (text := str(item).strip()))


def _numbers(texts: Sequence[str]) -> tuple[float, ...]:
    try:
        values = tuple(map(float, texts))
    except ValueError:
        return ()
    return values if all(map(math.isfinite, values)) else ()
