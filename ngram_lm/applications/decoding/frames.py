"""Checks a network's output, and turns it into probabilities."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import F32, Out, kernel
from ngram_lm.tensors import from_tensor

_BLOCK = 1 << 16  # Values at a time.
_SUM_ERROR = 0.02  # Of probabilities in bfloat16.


def as_frames(logits: Any, labels: int) -> NDArray[Any]:
    """As an array of the shape (frames, labels), without a copy if that can be."""
    try:
        frames = np.asarray(from_tensor(logits))
    except ValueError:
        raise InputError("the frames differ in length; for several, use decode_batch") from None
    if not np.can_cast(frames.dtype, np.longdouble) or frames.dtype.kind in "biu":
        raise InputError(f"the logits must be floats, not {frames.dtype}")
    if frames.ndim == 3 and len(frames) == 1:
        frames = frames[0]
    if frames.ndim != 2 or frames.shape[1] != labels:
        fix = ""
        if frames.ndim == 3:
            fix = "; for several utterances, use decode_batch"
        elif frames.ndim == 2:
            fix = "; transpose them" if len(frames) == labels else "; list a label for each column"
        raise InputError(f"the logits have the shape {frames.shape}, not (frames, {labels}){fix}")
    return frames


def relative_probs(frames: NDArray[Any], first_frame: int) -> Iterator[F32]:
    """Blocks of frames, end to end. Each label's probability is divided by the frame's best."""
    width = frames.shape[1]
    step = max(_BLOCK // width, 1)
    for start in range(0, len(frames), step):
        with np.errstate(over="ignore", under="ignore"):
            block = frames[start : start + step].astype(np.float32, order="C").ravel()
            bad, distributions = _subtract_best(block, width)
            np.exp(block, out=block)
        if bad >= 0:
            raise InputError(
                f"frame {first_frame + start + bad} holds NaN or +inf, or nothing but -inf"
            )
        if distributions * width == len(block):
            raise InputError(
                "the frames hold probabilities; give their logarithms, or the logits before softmax"
            )
        yield block


@kernel
def _subtract_best(block: Out[F32], width: int) -> tuple[int, int]:
    """Returns the first bad frame or -1, and how many frames are probabilities that sum to 1."""
    distributions = 0
    for index in range(len(block) // width):
        frame = block[index * width : (index + 1) * width]
        best, lowest, total = frame[0], frame[0], np.float32(0)
        for value in frame:
            best = value if value > best else best
            lowest = value if value < lowest else lowest
            total += value
        if total != total or not abs(best) < np.inf:
            return index, 0
        distributions += int(lowest >= 0 and abs(total - 1) < _SUM_ERROR)
        for label in range(np.uint64(width)):
            frame[label] -= best
    return -1, distributions
