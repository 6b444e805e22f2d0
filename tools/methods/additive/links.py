"""How the sums of a model's terms become values or probabilities."""

from typing import Literal

import numpy as np

from toolbox.array_types import Floats, Ints

Link = Literal["mean", "sum", "exp", "logistic", "softmax", "expit", "softplus", "square"]
"""The last three come only from imported boosters. "expit" is the logistic function of each output alone."""


def list_links(classes: int) -> tuple[Link, ...]:
    """List the links that suit this many classes, or values if it is 0. A forest's mean suits any."""
    if not classes:
        return "sum", "exp", "expit", "softplus", "square"
    return ("logistic", "softmax", "expit") if classes == 2 else ("softmax", "expit")


class Linked:
    """The base of a model that computes (output, row) sums."""

    link: Link

    def response(self, sums: Floats) -> Floats:
        """Turn sums into one row of values, or into a row of probabilities for each class."""
        if self.link == "logistic":
            with np.errstate(over="ignore"):
                second = 1 / (1 + np.exp(-sums[0]))
            return np.stack([1 - second, second])
        if self.link == "softmax":
            powers = np.exp(sums - sums.max(axis=0))
            return powers / sum(powers)  # np.sum adds in another order when there is one row
        if self.link in ("expit", "softplus"):
            return np.exp(-np.logaddexp(0, -sums)) if self.link == "expit" else np.logaddexp(0, sums)
        if self.link == "square":
            return sums * np.abs(sums)
        return np.exp(sums) if self.link == "exp" else sums

    def ranking(self, sums: Floats) -> Floats:
        """Turn sums into scores for computing AUC.

        For the logistic link these are log odds, as in scikit-learn, which keep apart scores that would round
        to the same probability.
        """
        return np.vstack([-sums, sums]) if self.link == "logistic" else self.response(sums)

    def pick_winner(self, sums: Floats) -> Ints:
        """Return the position of the most probable class. On ties it is the first."""
        if self.link == "logistic":
            return (sums[0] > 0).astype(np.int64)
        scores = self.response(sums) if self.link == "mean" else sums
        best, winner = scores[0], np.zeros(scores.shape[1], np.int64)
        for position in range(1, len(scores)):  # several times as fast as argmax down columns
            np.putmask(winner, scores[position] > best, position)
            best = np.maximum(best, scores[position])
        return winner
