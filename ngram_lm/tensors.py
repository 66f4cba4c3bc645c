"""Takes PyTorch's tensors wherever an array will do, without importing PyTorch."""

from typing import Any

import numpy as np


def from_tensor(values: Any) -> Any:
    """A tensor becomes an array. Anything else stays as it is.

    numpy itself takes none that has a gradient, lies on another device, or is in bfloat16.
    """
    if not hasattr(type(values), "detach"):
        return values
    values = values.detach().cpu()
    is_narrow_float = values.is_floating_point() and values.element_size() < 4
    return np.asarray(values.float() if is_narrow_float else values)
