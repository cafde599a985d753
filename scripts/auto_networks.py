"""Trains the two networks, and writes them as `src/rule/auto/network.rs` reads them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from auto_curves import Array, Decisions

MEMBERS = 4
UNITS = 24
FURTHEST = 4
# Each is unknown whenever its whole group is, so one flag serves the group.
FLAGGED = ("progress", "rate", "train_left", "room")
# What a unit of regret costs in saving. Each price gets its own threshold on one shared score.
PRICES = (3.0, 6.0, 12.0)
# Regret r counts as r + 4r², so that one ruined run weighs more than many that lose a little.
TAIL = 4
SOFTNESS = 0.5
QUANTILES = (0.1, 0.5, 0.9)
BELOW_ZERO = 0.01
MOST_GAIN = 0.98


class Inputs:
    """Features, squashed and centred. This looks at no outcome."""

    def __init__(self, decisions: Decisions) -> None:
        features = decisions.features
        sample = features[::7]
        self.scale = np.nanquantile(np.where(sample == 0, np.nan, abs(sample)), 0.25, axis=0)
        squashed = np.arcsinh(sample / self.scale)
        self.centre, self.spread = np.nanmean(squashed, axis=0), np.nanstd(squashed, axis=0)
        self.flagged = [decisions.names.index(name) for name in FLAGGED]
        names = [*decisions.names, *FLAGGED]
        self.is_of_rate = torch.tensor([name.startswith("rate") for name in names])

    def of(self, decisions: Decisions) -> Array:
        centred = (np.arcsinh(decisions.features / self.scale) - self.centre) / self.spread
        known = np.nan_to_num(centred.clip(-FURTHEST, FURTHEST))
        return torch.tensor(np.hstack([known, np.isnan(centred[:, self.flagged])])).float()


@dataclass(frozen=True)
class Network:
    weights: Array
    biases: Array
    output_weights: Array
    output_biases: Array

    @staticmethod
    def new(inputs: int, output_biases: list[float]) -> "Network":
        first, second = torch.nn.Linear(inputs, UNITS), torch.nn.Linear(UNITS, len(output_biases))
        second.bias.data = torch.tensor(output_biases)
        return Network(first.weight, first.bias, second.weight, second.bias)

    @staticmethod
    def mean(members: list["Network"]) -> "Network":
        """Side by side they are one wider network."""
        return Network(
            torch.cat([member.weights for member in members]).detach(),
            torch.cat([member.biases for member in members]).detach(),
            torch.cat([member.output_weights for member in members], 1).detach() / len(members),
            torch.stack([member.output_biases for member in members]).mean(0).detach(),
        )

    def __call__(self, inputs: Array) -> Array:
        units = torch.nn.functional.silu(inputs @ self.weights.T + self.biases)
        return units @ self.output_weights.T + self.output_biases

    def packed(self, inputs: Inputs) -> bytes:
        count, weights = len(inputs.scale), self.weights.numpy().T
        if_unknown = np.zeros_like(weights[:count])
        if_unknown[inputs.flagged] = weights[count:]
        scaling = np.stack([inputs.scale, inputs.centre, inputs.spread], axis=1)
        parts = [
            np.array([count, len(self.biases)]),
            self.biases.numpy(),
            np.hstack([scaling, weights[:count], if_unknown]),
            np.hstack([self.output_biases.numpy()[:, None], self.output_weights.numpy()]),
        ]
        return b"".join(part.astype("<f4").tobytes() for part in parts)


def descend(
    network: Network, steps: int, decay: float, loss: Callable[[], Array], *others: Array
) -> Network:
    groups = [{"params": list(vars(network).values())}, {"params": others, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, weight_decay=decay, fused=True)
    for step in range(steps):
        for group in optimizer.param_groups:
            group["lr"] = 0.01 * min(1, 2 * (1 - step / steps))
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    return network


def fit_stop(decisions: Decisions, inputs: Array, weights: Array) -> Network:
    """Its outputs are the worth of going on, and the logit of the regret of stopping now.

    The worth has no label. It is trained on what matters: the saving, less the price of the regret,
    of stopping a whole curve where the worth first falls under a threshold."""
    rows = torch.tensor(np.flatnonzero(decisions.is_free))
    edges = torch.tensor(np.searchsorted(decisions.curve[rows], np.arange(len(weights) + 1)))
    chances = torch.tensor(weights) * (edges.diff() > 0)
    regret, saving = torch.tensor(decisions.regret).float(), torch.tensor(decisions.saving).float()
    # A stop saves only what a guard's own stop would not.
    lengths = np.array([len(curve.values) for curve in decisions.curves])
    saving -= torch.tensor(1 - decisions.ends / lengths).float()[decisions.curve]
    rewards = saving[:, None] - (regret + TAIL * regret**2)[:, None] * torch.tensor(PRICES)
    batch, looks, dropout = 128, 16, 0.3

    def member() -> Network:
        network = Network.new(inputs.shape[1], [1, -2.5])
        thresholds = torch.nn.Parameter(torch.linspace(-2, -3, len(PRICES)))

        def loss() -> Array:
            curves = torch.multinomial(chances, batch, replacement=True)[:, None]
            shares = (torch.arange(looks) + 0.999 * torch.rand(batch, 1)) / looks
            seen = rows[edges[curves] + (shares * edges.diff()[curves]).long()]
            kept = (torch.rand(batch, 1, inputs.shape[1]) > dropout) / (1 - dropout)
            outputs = network(inputs[seen] * kept)
            lowest = torch.cummin(outputs.sum(2), 1).values[..., None]
            has_stopped = torch.sigmoid((thresholds - lowest) / SOFTNESS)
            stops_here = has_stopped.diff(dim=1, prepend=torch.zeros(batch, 1, len(PRICES)))
            miss = torch.nn.functional.binary_cross_entropy_with_logits(
                outputs[..., 1], regret[seen]
            )
            reward = (stops_here * rewards[seen]).sum(1).mean()
            return 0.5 * miss - reward + 7e-4 * network.weights.norm(dim=0).sum()

        return descend(network, 400, 0.5, loss, thresholds)

    both = Network.mean([member() for _ in range(MEMBERS)])
    # The worth was learnt as a correction to the regret.
    for part in (both.output_weights, both.output_biases):
        part[0] += part[1]
    return both


def regrets_of(outputs: Array) -> Array:
    return torch.sigmoid(outputs) * (1 + BELOW_ZERO) - BELOW_ZERO


def fit_band(decisions: Decisions, inputs: Array, weights: Array, unseen: Array) -> Network:
    """Three quantiles of the regret of stopping now, without the `unseen` inputs."""
    chances = torch.tensor(weights[decisions.curve] / np.bincount(decisions.curve)[decisions.curve])
    rows = torch.multinomial(chances, 200_000, replacement=True)
    seen, regret = inputs[rows] * ~unseen, torch.tensor(decisions.regret).float()[rows, None]
    quantiles = torch.tensor(QUANTILES)

    def member() -> Network:
        network = Network.new(inputs.shape[1], [-4, -3, -1.5])

        def loss() -> Array:
            batch = torch.randint(len(rows), (512,))
            outputs = network(torch.nn.functional.dropout(seen[batch], 0.12))
            errors = regret[batch] - regrets_of(outputs)
            return torch.maximum(quantiles * errors, (quantiles - 1) * errors).mean()

        return descend(network, 600, 0.1, loss)

    band = Network.mean([member() for _ in range(MEMBERS)])
    band.weights[:, unseen] = 0
    return band
