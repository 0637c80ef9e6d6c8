"""The policy behind `n_iters="auto"`, for the estimators and the command line alike.

A few *members*, each a kind of tree, stop early in *trials* on held-out rows. The same rows weigh
the members, which are then fitted on all rows and blended into one forest.

Only the data and the parameters decide, never the clock or the machine: all arithmetic here is
correctly rounded, and every sum over rows is the kernels'.

Read `training`, then `members`, `pace`, `holdouts`, `weights`, `blend` and `fits`.
"""

from bonsai.auto.training import repeat, train

__all__ = ["repeat", "train"]
