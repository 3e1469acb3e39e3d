"""The user's choices that outlast a scene."""

import qt

_DEFAULTS = {"device": "auto"}


def setting(name: str) -> str:
    return str(qt.QSettings().value(f"SemiSeg/{name}", _DEFAULTS.get(name, "")))


def set_setting(name: str, value: str) -> None:
    qt.QSettings().setValue(f"SemiSeg/{name}", value)
