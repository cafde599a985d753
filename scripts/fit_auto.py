"""Fits the model behind `--auto` and the forecast, and reports it cross-validated by owner."""

import argparse
import hashlib
import json
import struct
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np

from auto_curves import ROOT, Array, Decisions, describe, read_curves
from auto_scores import by_patience, by_threshold, forecast_figures

MODEL = ROOT / "src/rule/auto/model"
FOLDS = 5
RISKS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16)
THRESHOLDS = np.geomspace(1e-5, 0.9, 200)
QUANTILES = {"low": 0.1, "median": 0.5, "high": 0.9}
UNKNOWN = -1e30
LEAF = 0xFFFF
ROWS = 15_000


def packed(node: dict[str, Any], after: int = 0) -> bytes:
    """As `trees.rs` reads it. So many nodes of the tree come after this branch."""
    if "leaf_value" in node:
        return struct.pack("<HHf", LEAF, after + 1, node["leaf_value"])
    right = packed(node["right_child"], after)
    left = packed(node["left_child"], after + len(right) // 8)
    split = struct.pack("<HHf", node["split_feature"], len(left) // 8 + 1, node["threshold"])
    return split + left + right


def inputs(decisions: Decisions, head: str) -> Array:
    features = np.nan_to_num(decisions.features, nan=UNKNOWN)
    if head != "gain":
        features[:, [name.startswith("rate") for name in decisions.names]] = UNKNOWN
    return features


def fit(decisions: Decisions, weights: Array, head: str) -> Any:
    chances = (weights / np.bincount(decisions.curve, minlength=len(weights)).clip(1))[
        decisions.curve
    ]
    rows = np.random.default_rng(0).choice(len(chances), ROWS, p=chances / chances.sum())
    target = decisions.regret[rows]
    options: dict[str, Any] = {"objective": "cross_entropy"}
    if head != "gain":
        options, target = {"objective": "quantile", "alpha": QUANTILES[head]}, np.sqrt(target)
    options |= {"num_leaves": 8, "min_data_in_leaf": 100, "feature_fraction": 0.3, "max_bin": 63}
    options |= {"learning_rate": 0.07, "num_threads": 1, "verbose": -1, "deterministic": True}
    return lightgbm.train(options, lightgbm.Dataset(inputs(decisions, head)[rows], target), 120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("curves", type=Path)
    curves = read_curves(parser.parse_args().curves)
    decisions, weights = describe(curves), np.array([curve.weight for curve in curves])
    owners = np.unique([curve.owner for curve in curves], return_inverse=True)[1]
    folds = (np.random.default_rng(0).permutation(owners.max() + 1) % FOLDS)[owners]
    unseen, digest = {}, hashlib.sha256()
    for head in ("gain", *QUANTILES):
        unseen[head] = np.zeros(len(decisions.curve))
        for fold in range(FOLDS):
            rows = folds[decisions.curve] == fold
            model = fit(decisions, weights * (folds != fold), head)
            unseen[head][rows] = model.predict(inputs(decisions, head)[rows], num_threads=1)
        trees = fit(decisions, weights, head).dump_model()["tree_info"]
        nodes = b"".join(packed(tree["tree_structure"]) for tree in trees)
        (MODEL / f"{head}.bin").write_bytes(nodes)
        digest.update(nodes)
    outcomes = by_threshold(decisions, unseen["gain"], THRESHOLDS)
    regrets = outcomes.means(weights)[0]
    thresholds = [(risk, round(float(THRESHOLDS[regrets <= risk][-1]), 6)) for risk in RISKS]
    manifest = {"version": digest.hexdigest()[:8], "thresholds": thresholds}
    (MODEL / "model.json").write_text(json.dumps(manifest) + "\n")
    print(f"{outcomes.times(by_patience(curves), weights):.2f} times the best patience")
    bands = np.stack([unseen[head].clip(0, 0.99) ** 2 for head in QUANTILES], axis=1)
    print(
        "band holds {:.0%}; median {:.2f} times nearer".format(*forecast_figures(decisions, bands))
    )


if __name__ == "__main__":
    main()
