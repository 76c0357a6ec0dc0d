"""Japanese Vowels: short utterances of unequal length, for recognizing the speaker."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from .splits import Split, Splits

VOWELS_FILE = Path(__file__).with_name("japanese_vowels.npz")
COEFFICIENTS, LONGEST = 12, 29


def japanese_vowels() -> Splits:
    """Nine men saying "ae", as 7 to 29 frames of 12 linear-prediction coefficients, not standardized.

    Returns
    -------
    Splits
        270 training, 123 validation and 247 test utterances. x is float32 of shape (N, 29, 12), padded at the
        end with frames of zeros; see `lengths_of`. y is int64 of shape (N,), the speaker.
    """
    with np.load(VOWELS_FILE) as file:
        arrays = {name: torch.from_numpy(array) for name, array in file.items()}
    return Splits(*(Split(arrays[f"{name}_x"], arrays[f"{name}_y"].long()) for name in Splits._fields))


def lengths_of(x: Tensor) -> Tensor:
    """The number of real frames, (N,), in utterances x, (N, T, 12). No real frame is all zeros."""
    return x.any(dim=2).sum(dim=1)
