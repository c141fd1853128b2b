"""Values that depend on the weights alone, computed once when a network is frozen for inference."""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import nn

_Value = TypeVar("_Value")


class HasConstants(nn.Module):
    _constants: dict[object, Any] | None = None

    def constant(self, key: object, compute: Callable[[], _Value]) -> _Value:
        if self._constants is None:
            return compute()
        if key not in self._constants:
            self._constants[key] = compute()
        value: _Value = self._constants[key]
        return value


def freeze(network: nn.Module) -> None:
    """For inference only. The weights and their device must not change afterwards."""
    network.eval().requires_grad_(False)
    for module in network.modules():
        if isinstance(module, HasConstants):
            module._constants = {}
