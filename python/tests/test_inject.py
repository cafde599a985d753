import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from injecting import LOG, announced, inject, script
from monitor import best_at_stop, declared, events, free_port, read_stop, series

PYTHON, KERAS = script("keras")
LIGHTNING, TRANSFORMERS = script("lightning")[1], script("transformers")[1]


def torchrun():
    return ["torchrun", "--nproc-per-node=2", f"--master-port={free_port()}"]


def assert_ends_on_the_best(output, metric, ranks=1, by="step"):
    assert output.count("attached to") == 1, output
    assert announced(output) <= best_at_stop(metric, patience=3, by=by, log=LOG)[1] + 1e-5
    for rank in range(ranks):
        assert float(Path(f"loss-{rank}").read_text()) == pytest.approx(announced(output), rel=1e-4)
    assert events(LOG) == ["start", "stopped", "end"]
    assert Path(read_stop(f"{LOG}.stop")["best"]["checkpoint"]).is_absolute()


def edited(path, before="", after=""):
    Path("edited.py").write_text(f"{before}\n{path.read_text()}\n{after}")
    return "edited.py"


def test_the_package_is_not_installed_here():
    inject(PYTHON, "-c", "import stopwatch_tui", flags=[], status=1)


def test_keras_behind_a_shell_script():
    Path("job.sh").write_text(f"set -e; export PYTHONPATH=src:$PYTHONPATH; python {KERAS} | cat")
    output = inject("sh", "job.sh")
    assert "attached to keras 3." in output
    assert_ends_on_the_best(output, "val_loss", by="epoch")


def test_keras_called_in_a_loop_is_one_run():
    output = inject(PYTHON, KERAS, "loop")
    assert (len(declared(LOG)), output.count("attached to")) == (1, 1)
    losses = series("val_loss", "epoch", LOG)
    assert len(losses) < 40
    assert float(Path("loss-0").read_text()) <= min(losses.values()) + 1e-5


def test_the_weights_that_keras_restores_itself_are_left_alone():
    output = inject(PYTHON, KERAS, "own")
    assert "own EarlyStopping (patience 900) stays in force" in output
    assert "restores its own best weights" in output
    assert float(Path("loss-0").read_text()) > best_at_stop("val_loss", 3, "epoch", LOG)[1] + 1e-4


@pytest.mark.parametrize(
    "words", ["lightning.pytorch own", "lightning.pytorch rare", "pytorch_lightning ddp_spawn"]
)
def test_lightning_tests_the_best_weights_and_not_its_last_checkpoint(words):
    output = inject(PYTHON, LIGHTNING, *words.split())
    assert ("stays in force" in output) == ("own" in words)
    assert_ends_on_the_best(output, "val_loss")


def test_lightning_under_torchrun():
    output = inject(*torchrun(), LIGHTNING, "lightning.pytorch", "ddp")
    assert_ends_on_the_best(output, "val_loss", ranks=2)


def test_transformers_saves_the_best_though_its_checkpoint_was_rotated_away():
    output = inject(PYTHON, TRANSFORMERS, "fold")
    assert_ends_on_the_best(output, "eval_loss")
    best = read_stop(f"{LOG}.stop")["best"]
    assert not Path(f"output/checkpoint-{best['step']}").exists()
    [kept] = Path("output/_stopwatch-best").rglob("model.safetensors")
    assert Path("final/model.safetensors").read_bytes() == kept.read_bytes()


def test_transformers_under_accelerate_launch():
    launch = ["accelerate", "launch", "--multi_gpu", "--num_processes=2"]
    output = inject(*launch, f"--main_process_port={free_port()}", TRANSFORMERS)
    assert_ends_on_the_best(output, "eval_loss", ranks=2)


def test_each_trial_of_a_search_is_guarded():
    search = """
trainer.model_init = lambda _: transformers.BertForSequenceClassification(config)
trainer.evaluate()
trainer.hyperparameter_search(lambda _: {}, n_trials=2, backend="optuna")
"""
    output = inject(PYTHON, "-c", TRANSFORMERS.read_text().partition("trainer.train()")[0] + search)
    assert events(LOG) == ["start", "stopped", "end"] * 2
    assert "may never look" not in output


def test_a_derived_trainer():
    pytest.importorskip("trl")
    assert_ends_on_the_best(inject(PYTHON, TRANSFORMERS, "trl"), "eval_loss")


def test_a_trainer_that_loads_its_own_best_is_left_to():
    output = inject(PYTHON, TRANSFORMERS, "own")
    assert "sets load_best_model_at_end" in output
    assert "best weights (not loaded)" in output
    best = best_at_stop("eval_loss", patience=3, log=LOG)[1]
    assert float(Path("loss-0").read_text()) == pytest.approx(best, rel=1e-4)


def test_a_script_that_has_the_callback_gets_no_second_one():
    code = KERAS.read_text().replace("assert len", "len")
    code = code.replace("callbacks = []", "callbacks = [StopwatchCallback()]")
    output = inject(PYTHON, "-c", f"from stopwatch_tui.keras import StopwatchCallback\n{code}")
    assert "uses stopwatch-tui itself" in output
    assert "CANNOT STOP" not in output
    assert events(LOG) == ["start", "stopped", "end"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("del keras.callbacks.SwapEMAWeights", "ImportError"),
        ("keras.Model.count_params = None", "TypeError"),
    ],
    ids=["on import", "in a hook"],
)
def test_training_goes_on_under_a_version_that_we_do_not_know(change, cause):
    output = inject(PYTHON, edited(KERAS, f"import keras\n{change}"), "short")
    assert f"could not attach: keras {pytest.importorskip('keras').__version__}: {cause}" in output
    assert output.count("CANNOT STOP") == 1
    assert "Epoch 8/8" in output
    assert Path("model.keras").exists()


def test_a_rank_without_the_callback_hangs_nobody():
    hurry = "if 'stopwatch_tui._inject.roll_call' in sys.modules:\n"
    hurry += "    sys.modules['stopwatch_tui._inject.roll_call'].SECONDS_TO_WAIT = 1"
    job = edited(TRANSFORMERS, f"import sys\nfrom transformers import Trainer\n{hurry}")
    rank = f"[ $RANK = 1 ] && unset PYTHONPATH; exec python {job} short"
    output = inject(*torchrun(), "--no-python", "sh", "-c", rank)
    assert "some ranks have no callback" in output
    assert Path("loss-1").exists()


def test_a_command_that_hides_the_path_is_found_out_while_it_trains():
    output = inject("env", "PYTHONPATH=src", PYTHON, KERAS, "short")
    assert "hides PYTHONPATH" in output
    assert output.count("CANNOT STOP") == 1


def test_fits_side_by_side_never_share_a_log():
    meet = """
import os, time, keras
from pathlib import Path
def on_epoch_end(self, epoch, logs):
    Path(f"met-{os.getpid()}").touch()
    while len(list(Path().glob("met-*"))) < 2:
        time.sleep(0.02)
keras.callbacks.History.on_epoch_end = on_epoch_end
"""
    job = Path(edited(KERAS, meet))
    job.write_text(job.read_text().partition("model.save")[0])
    both = ["sh", "-c", f"python {job} short & python {job} short; wait"]
    assert "another fit is using the log" in inject(*both)
    assert len(declared(LOG)) == 1
    inject(*both, flags=["--inject", "--patience", "3", "--log", "sweep"])
    assert [len(declared(log)) for log in Path("sweep").glob("*/metrics.jsonl")] == [1, 1]


def test_other_pythons_import_nothing_more_and_keep_their_sitecustomize():
    Path("theirs").mkdir()
    Path("theirs/sitecustomize.py").write_text("MARK = 'theirs'")
    code = (
        "import sys, sitecustomize as s; open('out', 'w').write(s.MARK + str(sorted(sys.modules)))"
    )
    subprocess.run([PYTHON, "-c", code], env=os.environ | {"PYTHONPATH": "theirs"}, check=True)
    without = Path("out").read_text()
    inject(PYTHON, "-c", code, PYTHONPATH="theirs")
    assert Path("out").read_text() == without


def test_without_it_rotation_is_warned_of_while_the_checkpoint_is_there():
    pause = """
import time
class Pause(transformers.TrainerCallback):
    def on_save(self, args, state, control, **_):
        losses = [row["eval_loss"] for row in state.log_history if "eval_loss" in row]
        while losses[-2:-1] == [min(losses)] and not Path("go").exists():
            time.sleep(0.02)
trainer.add_callback(Pause())
trainer.train()"""
    code = TRANSFORMERS.read_text().replace("trainer.train()", pause)
    command = [os.environ["STOPWATCH_BIN"], "run", "-p", "3", "--", PYTHON, "-c", code, "short"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        warnings = (re.search(r"next save deletes (\S+), the best", line) for line in job.stdout)
        assert Path(next(filter(None, warnings))[1], "model.safetensors").exists()
        Path("go").touch()
        rest = job.stdout.read()
    assert "and ignored" in rest
    assert "no checkpoint holds the best" in rest


@pytest.mark.parametrize(
    ("framework", "words"), [("transformers", "own"), ("lightning", "lightning.pytorch")]
)
def test_check_finds_a_real_trainers_checkpoints(framework, words):
    subprocess.run([*script(framework), *words.split(), "short"], check=True, capture_output=True)
    log = {"transformers": "output", "lightning": "lightning_logs/version_0/metrics.csv"}[framework]
    command = [os.environ["STOPWATCH_BIN"], "check", log, "--json"]
    report = json.loads(subprocess.check_output(command))
    if framework == "transformers":
        assert Path(report["best"]["checkpoint"]).samefile(
            f"output/checkpoint-{report['best']['step']}"
        )
    else:
        assert report["best"]["checkpoint"] is None
        assert "checkpoints/epoch=11-step=48.ckpt" in " ".join(report["notices"])
