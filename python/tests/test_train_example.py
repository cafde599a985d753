import json
import runpy
from pathlib import Path

from monitor import best_at_stop, run

EXAMPLE = Path(__file__).parents[2] / "examples" / "train.py"


def test_the_plain_loop_stops_early_and_leaves_its_best_weights():
    # -I -S: the standard library alone.
    log, _ = run(["--patience", "3"], "-I", "-S", EXAMPLE)
    _, loss = best_at_stop("val_loss", patience=3, by="epoch", log=log)

    example = runpy.run_path(EXAMPLE)
    network = example["Network"]()
    (weights,) = log.parent.glob("*.weights")
    vars(network).update(json.loads(weights.read_text()))
    assert network.loss(example["make_data"]()[1]) == loss
