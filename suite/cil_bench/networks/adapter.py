"""Adapters, which change what happens inside the backbone, and the extra tensors that a forward pass can give."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

Pass = Callable[[Tensor], Tensor]
# Is given the adapters' deciding tensors by name, and a function that runs the pass. It returns the feature map.
Recall = Callable[[dict[str, Tensor], Callable[[], Tensor]], Tensor]


class Extras:
    """Gathers named tensors during one forward pass. Outside one it drops them, so that no graph is kept alive."""

    def __init__(self) -> None:
        self._gathered: dict[str, Tensor] | None = None

    @contextmanager
    def gathering(self) -> Iterator[dict[str, Tensor]]:
        """Yields the dict that receives whatever is offered until the block ends."""
        self._gathered = {}
        try:
            yield self._gathered
        finally:
            self._gathered = None

    def offer(self, name: str, value: Tensor) -> None:
        if self._gathered is not None:
            if name in self._gathered:
                raise RuntimeError(f"One forward pass gave two extras named '{name}'. Each needs a name of its own.")
            # A copy, because the next layer may work in place.
            self._gathered[name] = value.float().clone() if value.is_floating_point() else value.clone()

    def repeatable(self, run: Pass) -> Pass:
        """Wraps `run` so that one forward pass may call it several times. The last call's extras are kept."""
        earlier = set(self._gathered or ())

        def again(inputs: Tensor) -> Tensor:
            if self._gathered is not None:
                for name in self._gathered.keys() - earlier:
                    del self._gathered[name]
            # Weights that were cast without gradients would otherwise be reused.
            torch.clear_autocast_cache()
            return run(inputs)

        return again


@dataclass
class Recorder:
    """A forward hook that offers its layer's output as an extra.

    Unlike a closure, it is copied with the network, so the teacher records for itself.
    """

    name: str
    extras: Extras

    def __call__(self, layer: nn.Module, inputs: Any, output: Tensor) -> None:
        self.extras.offer(self.name, output)


class Adapter(nn.Module):
    """A module that changes what goes into one layer of the backbone, or what comes out of it.

    Subclass it, and add it in a part's `attach`. This one learns a shift of a transformer block's output:

        class Shift(Adapter):
            def __init__(self, features):
                super().__init__()
                self.shift = nn.Parameter(torch.zeros(features))

            def after(self, inputs, output):
                return output + self.shift

        network.add_adapter("blocks.0", Shift(network.encoder.channels))

    Override only the methods that you need:

    - `before` and `after` act on one layer, for an adapter that was added with `Network.add_adapter`.
    - `around` acts on the whole backbone, for an adapter that was added with `Network.wrap_backbone`.
    - `grow` and `trained_parameters` let it have weights of its own for each task.
    - `deciding_tensors` lets the suite leave out passes of a frozen backbone that it has run before.

    The network owns its adapters. They train in the group `adapter`, go into checkpoints and into the teacher, and
    count among the network's parameters.
    """

    _extras: Extras

    def before(self, inputs: Tensor) -> Tensor:
        """Returns what the layer gets in place of `inputs`, its first argument."""
        return inputs

    def after(self, inputs: Tensor, output: Tensor) -> Tensor:
        """Returns what replaces the layer's `output`. `inputs` is what the layer got."""
        return output

    def around(self, backbone: Pass, inputs: Tensor) -> Tensor:
        """Returns the feature map, for an adapter that was added with `Network.wrap_backbone`.

        `backbone(inputs)` gives a feature map, and may be called more than once. Offer extras after the last call.
        """
        return backbone(inputs)

    def grow(self, classes: int) -> None:
        """Prepares for a new task, which brings `classes` new classes. By default it does nothing."""

    def trained_parameters(self) -> Iterable[nn.Parameter]:
        """Returns the parameters that the current task trains. By default it trains them all."""
        return self.parameters()

    def deciding_tensors(self) -> Iterable[Tensor] | None:
        """Returns the tensors that decide what it does to the coming pass of the backbone, or `()` if it does nothing.

        If every adapter answers, a pass without gradients may be left out for one that had the same images and tensors.
        So return `None`, the default, if its effect depends on anything else, or if the pass must run for it to offer
        or keep something. `around` always runs, and only its calls of `backbone` are passes.
        """
        return None

    def offer(self, name: str, value: Tensor) -> None:
        """Puts a tensor into `Output.extras` under `name`. Call it from `before`, `after` or `around`."""
        self._extras.offer(name, value)

    def _hook_into(self, layer: nn.Module, extras: Extras) -> None:
        self._extras = extras
        layer.register_forward_pre_hook(self._before_layer)
        layer.register_forward_hook(self._after_layer)

    def _before_layer(self, layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        return self.before(inputs[0]), *inputs[1:]

    def _after_layer(self, layer: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> Tensor:
        return self.after(inputs[0], output)
