"""An objective that the user wrote: `function(y, scores)` returns gradients and hessians."""

import reprlib
from collections.abc import Callable
from typing import Any, Final, Protocol

from bonsai.reference import limits
from bonsai.reference.data import Range

GRADIENTS: Final = Range("gradient", -limits.LABEL, limits.LABEL)
HESSIANS: Final = Range("hessian", 0.0, limits.LABEL)


class Learner(Protocol):
    """What an engine does for such a function. All four values have the shape of `y`."""

    def labels_and_scores(self) -> tuple[Any, Any]:
        """The training rows' labels and present raw scores."""

    def supply(self, gradients: Any, hessians: Any) -> None:
        """Read them as `GRADIENTS` and `HESSIANS`, and grow this round's trees from them."""


def consult(
    function: Callable[[Any, Any], Any],
    engine: Learner,
    round_index: int,
    as_argument: Callable[[Any], Any],
) -> None:
    """Ask the function about one round. `as_argument` copies data for it."""
    result = function(*map(as_argument, engine.labels_and_scores()))
    try:
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ValueError(f"{reprlib.repr(result)} is no pair (gradient, hessian)")
        engine.supply(*result)
    except ValueError as problem:
        when = f"in round {round_index + 1}"
        raise ValueError(f"the objective's function gave a bad result {when}: {problem}") from None
