"""What bonsai refuses at once.

The bounds on sizes keep every sum over rows within 64 bits: 2^31 rows of 2^30 units each. Those on
numbers keep every float finite: a score is at most TREES · RATE · LEAF = 2e137, and its square
times WEIGHT and ROWS is below 1e304.
"""

from typing import Final

ROWS: Final = 2**31 - 1
COLUMNS: Final = 1_000_000
DEPTH: Final = 64
TREES: Final = 1_000_000
OBLIVIOUS_DEPTH: Final = 16  # all histograms of a level are held at once
BINS: Final = 65_535
CATEGORIES: Final = 65_535  # of a column; where there are more, the rarest count as missing
CLASSES: Final = 10_000  # and quantiles, and targets
QUERY_ROWS: Final = 2**26  # a row's pairs, of 2^37 units each, add up within 64 bits
FILE_BYTES: Final = 2**30

LABEL: Final = 1e130
LEAF: Final = 1e131
WEIGHT: Final = 1e20
LEAST_WEIGHT: Final = 1e-100  # a smaller positive one counts as this, so that no sum is 0
RATE: Final = 2.0
