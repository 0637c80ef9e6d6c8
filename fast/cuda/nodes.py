"""Trees as NumPy sees them."""

from typing import Final

import numpy as np

from bonsai.reference.forest import Node

# forest.NODE_LAYOUT
NODE: Final = np.dtype(
    list(zip(Node._fields, ["f8"] * 4 + ["i8"] + ["i4"] * 4 + ["?"], strict=True)), align=True
)
