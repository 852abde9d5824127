"""Markov logic networks: learning and inference. The names of `mlntools.api` load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from mlntools.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if not name.startswith("_") or name == "__all__":
        api = import_module("mlntools.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'mlntools' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *__getattr__("__all__")]
