"""A member's rate and rounds. Their product decides how far it gets, so one can buy the other.

A trial only has to find that distance, and hurries. The final fit covers it in smaller steps, which
averages out noise. Neither changes a rate that the user gave.
"""

from typing import Final

from bonsai.auto.members import PATIENCE, RATE, ROUNDS, Member, breadth

HURRY: Final = 1.5
HURRIED_ROUNDS: Final = 320
HURRIED_PATIENCE: Final = 16
SHARED_ROUNDS: Final = 1200  # of the final fits together, unless they need more at a trial's rate
MOST_SLOWING: Final = 4.0


def hurried(member: Member, n_outputs: int) -> Member:
    """The member in a trial whose trees will not be kept."""
    if RATE in member.given:
        return member
    most = min(member.chosen[ROUNDS], round(HURRIED_ROUNDS / breadth(n_outputs)))
    patience = {} if PATIENCE in member.given else {PATIENCE: HURRIED_PATIENCE}
    return member.choosing({RATE: HURRY * member.chosen[RATE], ROUNDS: most} | patience)


def unhurried(member: Member, distance: float, weight: float, n_outputs: int) -> Member:
    """The member that goes as far as so many rounds of its trial. Its weight buys it more."""
    most, distance = member.chosen[ROUNDS], max(distance, 1.0)
    if RATE in member.given:
        return member.choosing({ROUNDS: min(round(distance), most)})
    share = min(weight, 0.5) * SHARED_ROUNDS / breadth(n_outputs)
    n_iters = min(round(min(max(share, distance), MOST_SLOWING * distance)), most)
    rate = HURRY * member.chosen[RATE] * min(distance / n_iters, 1.0)
    return member.choosing({RATE: rate, ROUNDS: n_iters})
