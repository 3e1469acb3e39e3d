"""TOML recipes: each table fills one dataclass, and a key that fits none is refused."""

import tomllib
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from semiseg.errors import SemiSegError, first_line

RECIPES = Path(__file__).parent / "recipes"
Settings = TypeVar("Settings")


@dataclass(frozen=True, kw_only=True)
class Run:
    steps: int
    validate_every: int
    seed: int = 0
    batches: int = 1  # whose gradients a step averages; under torchrun, 1 means one for each process
    mixed_precision: bool = True
    average_share: float = 0.0  # the moving average of the weights spans this share of the steps so far
    keep_last: bool = False  # and not the weights that validate best, which would flatter a later comparison
    keep_statistics: bool = False  # batch normalisation keeps its parent's, which a few patients would skew
    model: str = ""  # the bundled model whose job it is for; empty for the task's default
    fine_tune: bool = False  # start from that model
    fine_tune_rate_factor: float = 1.0
    pretrained: bool = True  # unless it fine-tunes, an encoder from a library starts from its published weights
    eight_bit: bool = False  # store large weights in a quarter of the space
    five_bit: bool = False  # with eight_bit: and a transformer's matrices in less still

    def __post_init__(self) -> None:
        if min(self.steps, self.validate_every, self.batches) < 1 or self.seed < 0 or not 0 <= self.average_share <= 1:
            raise SemiSegError("[run] needs steps, validate_every and batches from 1, seed from 0, average_share to 1")


def read_recipe(name: str, *, task: str) -> dict[str, Any]:
    """A bundled recipe by name, or a file. `extends` names a bundled recipe whose keys it overrides."""
    bundled = {path.stem.removeprefix(f"{task}-"): path for path in sorted(RECIPES.glob(f"{task}-*.toml"))}
    path = bundled.get(name, Path(name))
    if not path.is_file():
        raise SemiSegError(f"the recipe {name!r} is neither a file nor one of: {', '.join(bundled)}")
    try:
        recipe = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise SemiSegError(f"{path} is not TOML in UTF-8: {first_line(error)}") from error
    base = recipe.pop("extends", None)
    if base is not None and str(base) not in bundled:
        raise SemiSegError(f"{path} extends {base!r}, which is not one of: {', '.join(bundled)}")
    if loose := [key for key, table in recipe.items() if not isinstance(table, dict)]:
        raise SemiSegError(f"{path} has {loose[0]!r} outside any [table]")
    inherited = read_recipe(base, task=task) if base else {}
    return {table: inherited.get(table, {}) | recipe.get(table, {}) for table in inherited | recipe}


def from_table(kind: type[Settings], table: Any, where: str = "the recipe") -> Settings:
    """Build a dataclass, and those nested in it, from a TOML table."""
    types = get_type_hints(kind)
    for key in table.keys() - types.keys():
        raise SemiSegError(f"{where} has the unknown key {key!r}; it takes: {', '.join(types)}")
    for item in fields(kind):  # type: ignore[arg-type]
        if item.name not in table and item.default is MISSING:
            raise SemiSegError(f"{where} lacks {item.name!r}")
    values = {}
    for key, value in table.items():
        if hasattr(types[key], "__dataclass_fields__"):
            value = from_table(types[key], value, f"[{key}]")
        elif not _fits(value, types[key]):
            raise SemiSegError(f"{where} gives {key} as {value!r}, which is not of type {types[key].__name__}")
        values[key] = value
    return kind(**values)


def _fits(value: Any, kind: Any) -> bool:
    if get_origin(kind) is Sequence:
        return isinstance(value, list) and all(_fits(item, get_args(kind)[0]) for item in value)
    return type(value) is kind or (kind is float and type(value) is int)
