"""Small logistic regressions that stay sensible on a handful of rows, or on one-sided ones."""

import numpy as np

from keyout.arrays import Bools, Floats, sigmoid

_INTERCEPT_PULL = 0.05


def fit_logistic(
    features: Floats, targets: Bools, weight: Floats, prior: Floats, pull: Floats | float
) -> Floats:
    """[features + 1]: coefficients and then the intercept, each drawn towards its `prior`."""
    x = np.column_stack([features, np.ones(len(features))])
    pulls = np.append(np.full(features.shape[1], pull), _INTERCEPT_PULL)

    def loss(theta: Floats) -> float:
        z = x @ theta
        return weight @ (np.logaddexp(0, z) - targets * z) + pulls @ (theta - prior) ** 2 / 2

    theta = prior.astype(float)
    for _ in range(50):  # Newton's method, halving any step that overshoots
        p = sigmoid(x @ theta)
        gradient = x.T @ (weight * (p - targets)) + pulls * (theta - prior)
        step = np.linalg.solve((x.T * (weight * p * (1 - p))) @ x + np.diag(pulls), gradient)
        before = loss(theta)
        while loss(theta - step) > before + 1e-9:
            step /= 2
        theta = theta - step
        if abs(step).max() < 1e-4:
            break
    return theta


def fit_platt(logits: Floats, targets: Bools, weight: Floats) -> Floats:
    """The slope, kept positive, and the offset that make `logits` [n] calibrated."""
    fitted = fit_logistic(logits[:, None], targets, weight, np.array([1.0, 0.0]), 1.0)
    if fitted[0] > 0.01:
        return fitted
    return np.append(0.01, fit_logistic(logits[:, None][:, :0], targets, weight, np.zeros(1), 1.0))


def auroc(scores: Floats, positive: Bools) -> float:
    """The chance that a positive outscores a negative, a tie counting half."""
    negatives = np.sort(scores[~positive])
    below = sum(np.searchsorted(negatives, scores[positive], side) for side in ("left", "right"))
    return float(np.mean(below) / (2 * len(negatives)))
