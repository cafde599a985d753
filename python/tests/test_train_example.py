import json
import runpy
from pathlib import Path

from monitor import best_at_stop, events, rows, run

EXAMPLE = Path(__file__).parents[2] / "examples" / "train.py"


def test_the_plain_loop_stops_early_and_leaves_its_best_weights():
    # -I -S: the standard library alone.
    log, _ = run(["--patience", "3"], "-I", "-S", EXAMPLE)
    _, loss = best_at_stop("val_loss", patience=3, by="epoch", log=log)

    example = runpy.run_path(EXAMPLE)
    network = example["Network"](0)
    (weights,) = log.parent.glob("*.weights")
    vars(network).update(json.loads(weights.read_text()))
    assert network.loss(example["make_data"]()[1]) == loss


def test_it_takes_a_log_of_its_own_in_a_guarded_folder(monkeypatch):
    monkeypatch.setenv("STOPWATCH_LOG_DIR", "sweep")
    monkeypatch.setenv("STOPWATCH_LOG", "unused.jsonl")
    main = runpy.run_path(EXAMPLE)["main"]
    for lr in (0.001, 0.002):
        main(lr, hidden=2, epochs=1)
    logs = list(Path().rglob("*.jsonl"))
    assert [events(log) for log in logs] == [["end"], ["end"]]
    assert sorted(rows(log)[0]["params"]["lr"] for log in logs) == [0.001, 0.002]
