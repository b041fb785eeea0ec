"""Finds a backbone's frozen beginning, whose output never changes and so can be cached."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile

import torch
from torch import Tensor, nn

_PLAIN = (bool, int, float, str)


def is_trained(module: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in module.parameters())


def as_map(features: Tensor) -> Tensor:
    """Gives (batch, features) embeddings the shape of a feature map of one position. A map stays as it is."""
    return features[..., None, None] if features.ndim == 2 else features


class Stages:
    """Remembers how the backbone was built, and splits it into its fixed first stages and the rest.

    A layer that a part has since hooked, replaced or extended does not count as fixed, and so is never cached.
    """

    def __init__(self, model: nn.Module, named: nn.Module) -> None:
        """`named` is the module within `model` whose children are the stages."""
        self._model = model
        self._named = named
        self._as_built = {module: _attachments(module) for module in model.modules()}
        self._settings = {module: _settings(module) for module in model.modules()}
        self._chain: list[str] = []

    def find_chain(self, called: list[str], probe: Tensor, expected: Tensor) -> None:
        """Takes the `called` children as stages, if they give exactly the model's output one after the other."""
        # A parameter outside every child, such as a position embedding, belongs to no stage.
        if next(self._named.parameters(recurse=False), None) is not None:
            return
        try:
            chain = nn.Sequential(*map(self._named.get_submodule, called))
            is_chain = torch.equal(as_map(chain(probe)), expected)
        except (RuntimeError, TypeError, ValueError):
            is_chain = False
        self._chain = called if is_chain else []

    def accept(self, module: nn.Module) -> None:
        """Takes the module as it is now for how it was built. Use it for a change that is the same in every pass."""
        self._as_built[module] = _attachments(module)

    def is_fixed(self, stage: nn.Module) -> bool:
        """Tells whether the stage is neither trained nor hooked, so that its output for an image never changes."""
        return not is_trained(stage) and all(map(self._is_as_built, stage.modules()))

    def is_unhooked(self) -> bool:
        """Tells whether every module has just the hooks, children and tensors that it was built with."""
        return all(map(self._is_as_built, self._model.modules()))

    def is_untouched(self, adapted: Iterable[nn.Module] = ()) -> bool:
        """Tells whether the backbone is unhooked, and every module also has the settings that it was built with.

        It overlooks the hooks of one adapter for each time that a module is named in `adapted`.
        """
        adapters = Counter(adapted)
        return all(
            self._as_built.get(module) == _attachments(module, adapters[module])
            and self._settings[module] == _settings(module)
            for module in self._model.modules()
        )

    def split(self) -> tuple[list[nn.Module], list[nn.Module]]:
        """Returns the fixed stages at the beginning, and the rest. A backbone that is no chain is one stage."""
        if self.is_fixed(self._model):
            return [self._model], []
        is_divisible = self._chain and self._is_as_built(self._model) and self._is_as_built(self._named)
        if not is_divisible:
            return [], [self._model]
        stages = [self._named.get_submodule(name) for name in self._chain]
        trunk: list[nn.Module] = []
        for index, stage in enumerate(stages):
            pieces = list(self._unnested(stage))
            fixed = list(takewhile(self.is_fixed, pieces))
            trunk += fixed
            if len(fixed) < len(pieces):
                # The other stages stay whole, so that a hook that a part puts on one of them later is called.
                rest = pieces[len(fixed) :] if fixed else [stage]
                return trunk, [*rest, *stages[index + 1 :]]
        return trunk, []

    def _is_as_built(self, module: nn.Module) -> bool:
        return self._as_built.get(module) == _attachments(module)

    def _unnested(self, module: nn.Module) -> Iterator[nn.Module]:
        """Yields the modules inside plain `Sequential`s, so that the trunk can end in the middle of one."""
        if type(module) is nn.Sequential and self._is_as_built(module):
            for child in module:
                yield from self._unnested(child)
        else:
            yield module


def _attachments(module: nn.Module, adapters: int = 0) -> tuple[object, ...]:
    """Describes what a part could add to a module: its hooks, a replaced `forward`, its children and tensors.

    It leaves out the hooks of so many `adapters`, which each have one of either kind.
    """
    hooks = len(module._forward_hooks) - adapters, len(module._forward_pre_hooks) - adapters
    return *hooks, "forward" in vars(module), *module._modules, *module._parameters, *module._buffers


def _settings(module: nn.Module) -> dict[str, object]:
    """Returns a module's attributes that are plain values, such as a norm's epsilon."""
    return {name: value for name, value in vars(module).items() if type(value) in _PLAIN and name != "training"}
