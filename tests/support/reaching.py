"""Finds the images that code could get at from what it is given."""

import gc
import types

import numpy as np
import torch


def reachable_images(*roots):
    """Every 8×8 image in any array that references lead to, private attributes, closures and views' bases included."""
    seen, stack, found = {}, list(roots), set()
    while stack:
        item = stack.pop()
        if id(item) in seen or isinstance(item, type | types.ModuleType | str):
            continue
        seen[id(item)] = item
        if isinstance(item, torch.Tensor):
            if item.dtype == torch.uint8:
                stack.append(torch.empty(0, dtype=torch.uint8).set_(item.untyped_storage()).numpy().copy())
        elif isinstance(item, np.ndarray):
            stack.append(item.base)
            if item.dtype == np.uint8 and item.size % 192 == 0:
                found |= {image.tobytes() for image in item.reshape(-1, 192)}
        elif isinstance(item, types.FunctionType):
            stack.extend(item.__closure__ or ())
        else:
            stack.extend(gc.get_referents(item))
    return found
