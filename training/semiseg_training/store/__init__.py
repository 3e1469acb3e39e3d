"""The annotators' dataset: a plain folder, described in docs/dataset.md. Importing it loads neither torch nor Qt."""

from semiseg_training.marker import is_dataset
from semiseg_training.store.dataset import Dataset
from semiseg_training.store.records import (
    Added,
    Box,
    ConflictError,
    DoubtfulLabelsError,
    Entry,
    OpenCase,
    PatientNeededError,
    Rank,
    Revision,
    Status,
    Submission,
)

__all__ = [
    "Added",
    "Box",
    "ConflictError",
    "Dataset",
    "DoubtfulLabelsError",
    "Entry",
    "OpenCase",
    "PatientNeededError",
    "Rank",
    "Revision",
    "Status",
    "Submission",
    "is_dataset",
]
