"""Objectives: what a raw score F costs when the label is y, and how that cost slopes and curves."""

from typing import Final

from bonsai.reference.forest import Objective

from .arithmetic import clamp, exp, log, sigmoid
from .summation import mean, quantile

SCORE_LIMIT: Final = 30.0


class Loss:
    """The rules of one objective. The defaults suit a loss of the residual y − F."""

    def link(self, score: float) -> float:
        """A raw score in the label's scale."""
        return score

    def loss(self, score: float, label: float) -> float:
        """One row's part in the metric."""
        raise NotImplementedError

    def gradient(self, score: float, label: float) -> float:
        """The slope in F of what training minimises."""
        raise NotImplementedError

    def hessian(self, score: float, label: float) -> float:
        """Its curvature, or 1 where it has none to speak of."""
        return 1.0


class RenewedLoss(Loss):
    """A loss whose gradient says which way to go but not how far: its leaves are fitted again."""

    def renew(self, residuals: list[float], weights: list[float]) -> float:
        """The value of a leaf whose rows have these residuals."""
        raise NotImplementedError


class SquaredError(Loss):
    """`mse`: the mean of the label."""

    def loss(self, score: float, label: float) -> float:
        return (score - label) * (score - label)

    def gradient(self, score: float, label: float) -> float:
        return score - label


class LogLoss(Loss):
    """`logloss`: the probability of class 1. The score is its log-odds."""

    def link(self, score: float) -> float:
        return sigmoid(score)

    def loss(self, score: float, label: float) -> float:
        return (max(score, 0.0) - score * label) + log(1.0 + exp(-abs(score)))

    def gradient(self, score: float, label: float) -> float:
        return sigmoid(score) - label

    def hessian(self, score: float, label: float) -> float:
        probability = sigmoid(score)
        return probability * (1.0 - probability)


def limited(score: float) -> float:
    """Under a log link, a score counts only up to ±30."""
    return clamp(score, -SCORE_LIMIT, SCORE_LIMIT)


class LogLinked(Loss):
    """The score is the logarithm of the label's mean μ, and the loss is a deviance."""

    def link(self, score: float) -> float:
        return exp(limited(score))


class Poisson(LogLinked):
    """`poisson`: a count, whose variance is μ."""

    def loss(self, score: float, label: float) -> float:
        log_ratio = log(label) - limited(score) if label > 0.0 else 0.0
        return 2.0 * (label * log_ratio + (self.link(score) - label))

    def gradient(self, score: float, label: float) -> float:
        return self.link(score) - label

    def hessian(self, score: float, label: float) -> float:
        return self.link(score)


class Gamma(LogLinked):
    """`gamma`: a positive amount, whose variance grows as μ²."""

    def loss(self, score: float, label: float) -> float:
        return 2.0 * ((limited(score) - log(label)) - self.gradient(score, label))

    def gradient(self, score: float, label: float) -> float:
        return 1.0 - self.hessian(score, label)

    def hessian(self, score: float, label: float) -> float:
        return label * exp(-limited(score))


class Tweedie(LogLinked):
    """`tweedie`: an amount that is often zero, whose variance grows as μ^p for 1 < p < 2."""

    def __init__(self, power: float) -> None:
        self.rise = 2.0 - power
        self.fall = power - 1.0

    def push(self, score: float) -> float:
        """μ^(2 − p), the part of the gradient that lowers the score."""
        return exp(self.rise * limited(score))

    def pull(self, score: float, label: float) -> float:
        """y · μ^(1 − p), the part that raises it."""
        return label * exp(-self.fall * limited(score))

    def loss(self, score: float, label: float) -> float:
        least = exp(self.rise * log(label)) / (self.rise * self.fall) if label > 0.0 else 0.0
        return 2.0 * ((self.push(score) / self.rise + self.pull(score, label) / self.fall) - least)

    def gradient(self, score: float, label: float) -> float:
        return self.push(score) - self.pull(score, label)

    def hessian(self, score: float, label: float) -> float:
        return self.rise * self.push(score) + self.fall * self.pull(score, label)


class Softmax(Loss):
    """`softmax`: one class's part. Its score is less the `normaliser`, and its label is 0 or 1."""

    def __init__(self, n_classes: int) -> None:
        # All classes step at once, though only the differences between their scores count.
        self.caution = float(n_classes) / float(n_classes - 1)

    def link(self, score: float) -> float:
        return exp(score)

    def gradient(self, score: float, label: float) -> float:
        return exp(score) - label

    def hessian(self, score: float, label: float) -> float:
        probability = exp(score)
        return self.caution * (probability * (1.0 - probability))


def normaliser(scores: list[float]) -> float:
    """ln Σ e^score. A score less this is the logarithm of its class's probability."""
    greatest = max(scores)
    total = 0.0
    for score in scores:
        total += exp(score - greatest)
    return greatest + log(total)


class AbsoluteError(RenewedLoss):
    """`mae`: the median of the label."""

    def loss(self, score: float, label: float) -> float:
        return abs(score - label)

    def gradient(self, score: float, label: float) -> float:
        if score == label:
            return 0.0
        return 1.0 if score > label else -1.0

    def renew(self, residuals: list[float], weights: list[float]) -> float:
        return quantile(residuals, weights, 0.5)


class Huber(RenewedLoss):
    """`huber`: squared error within ±δ of the label, absolute error beyond."""

    def __init__(self, delta: float) -> None:
        self.delta = delta

    def loss(self, score: float, label: float) -> float:
        error = abs(score - label)
        inner = min(error, self.delta)
        return inner * (error - 0.5 * inner)

    def gradient(self, score: float, label: float) -> float:
        return clamp(score - label, -self.delta, self.delta)

    def renew(self, residuals: list[float], weights: list[float]) -> float:
        median = quantile(residuals, weights, 0.5)
        deviations = [clamp(residual - median, -self.delta, self.delta) for residual in residuals]
        return median + mean(deviations, weights)


class Pinball(RenewedLoss):
    """`quantile`: the α-quantile of the label."""

    def __init__(self, alpha: float) -> None:
        self.alpha = alpha

    def loss(self, score: float, label: float) -> float:
        return self.gradient(score, label) * (score - label)

    def gradient(self, score: float, label: float) -> float:
        if score == label:
            return 0.0  # any other choice would keep a mostly-zero target from ever splitting
        return 1.0 - self.alpha if score > label else -self.alpha

    def renew(self, residuals: list[float], weights: list[float]) -> float:
        return quantile(residuals, weights, self.alpha)


def loss_of(objective: Objective, output: int = 0) -> Loss:
    """The rules behind an objective's name. Only several quantiles differ by output."""
    if objective.name == "softmax":
        return Softmax(objective.n_outputs)
    losses: dict[str, Loss] = {
        "mse": SquaredError(),
        "logloss": LogLoss(),
        "poisson": Poisson(),
        "gamma": Gamma(),
        "tweedie": Tweedie(objective.tweedie_power),
        "mae": AbsoluteError(),
        "huber": Huber(objective.huber_delta),
        "quantile": Pinball(objective.alpha_of(output)),
        "lambdarank": Loss(),
        "custom": Loss(),
    }
    return losses[objective.name]
