"""Offline, on generated images, with networks of a few thousand weights."""

import csv
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from injecting import LOG, announced, inject, script
from monitor import declared, events, read_stop, rows, series, verdicts

pytestmark = pytest.mark.ultralytics

PYTHON, SCRIPT = script("ultralytics")
BEST = "runs/train/weights/best.pt"
BACKBONE = (
    "backbone: [[-1, 1, Conv, [8, 3, 2]], [-1, 1, Conv, [16, 3, 2]], [-1, 1, Conv, [16, 3, 2]]]"
)


@pytest.fixture(autouse=True)
def offline_project(fresh_folder, monkeypatch):
    import matplotlib
    import numpy as np
    from PIL import Image

    for name, value in [("OFFLINE", "1"), ("AUTOINSTALL", "0"), ("CONFIG_DIR", Path.cwd())]:
        monkeypatch.setenv(f"YOLO_{name}", str(value))
    # It would download this font, offline or not.
    Path("Ultralytics").mkdir()
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copy(font, "Ultralytics/Arial.ttf")

    random = np.random.default_rng(0)
    for split, count in [("train", 16), ("val", 24)]:
        for number in range(count):
            kind, (left, top) = number % 2, random.integers(2, 14, size=2)
            pixels = random.integers(0, 160, size=(32, 32, 3), dtype="uint8")
            pixels[top : top + 16, left : left + 16, kind] += 90
            label = kind ^ (random.random() < 0.2)
            for name in (f"shapes/{split}/{label}", f"images/{split}", f"labels/{split}"):
                Path(name).mkdir(parents=True, exist_ok=True)
            for folder in (f"shapes/{split}/{label}", f"images/{split}"):
                Image.fromarray(pixels).save(f"{folder}/{number}.png")
            box = f"{kind} {(left + 8) / 32} {(top + 8) / 32} 0.5 0.5"
            Path(f"labels/{split}/{number}.txt").write_text(box)
    folders = "train: images/train\nval: images/val"
    Path("boxes.yaml").write_text(f"path: {Path.cwd()}\n{folders}\nnames: [red, green]")
    for task, head in [("classify", "-1, 1, Classify"), ("detect", "[2], 1, Detect")]:
        Path(f"tiny-{task}.yaml").write_text(f"nc: 2\n{BACKBONE}\nhead: [[{head}, [nc]]]")


def epochs_trained():
    with Path("runs/train/results.csv").open() as file:
        return len(list(csv.DictReader(file)))


def assert_ends_on_its_own_best(output, patience=3):
    stop, fitness = read_stop(f"{LOG}.stop"), series("fitness", "epoch", LOG)
    assert (stop["reason"], stop["metric"], stop["mode"]) == ("patience", "fitness", "max")
    assert stop["at"]["epoch"] == stop["best"]["epoch"] + patience
    assert stop["at"]["epoch"] <= epochs_trained() <= stop["at"]["epoch"] + 1
    assert stop["best"]["checkpoint"] == str(Path(BEST).absolute())
    assert announced(output) >= max(fitness.values()) - 1e-5 > 0
    assert events(LOG)[-2:] == ["stopped", "end"]
    return announced(output)


def test_an_unedited_classifier_leaves_on_best_pt():
    output = inject(PYTHON, SCRIPT, "classify")
    assert "attached to ultralytics 8." in output
    assert "training series," not in output
    assert "own early stopping (patience 100) stays in force" in output
    best = assert_ends_on_its_own_best(output)
    assert float(Path("fitness").read_text()) == pytest.approx(best, rel=1e-4)


def test_a_detector_is_not_stopped_while_it_finds_nothing():
    output = inject(PYTHON, SCRIPT, "detect", "conf=0.05", flags=["--inject", "--patience", "1"])
    assert list(series("fitness", "epoch", LOG).values())[:3] == [0, 0, 0]
    assert_ends_on_its_own_best(output, patience=1)


def test_the_yolo_command_behind_a_shell():
    command = "yolo classify train model=tiny-classify.yaml data=$PWD/shapes project=$PWD/runs"
    output = inject("sh", "-c", f"{command} epochs=500 imgsz=32 batch=8 nbs=8 plots=False")
    assert_ends_on_its_own_best(output)


def test_the_callback_by_hand_and_no_second_one():
    line = "from stopwatch_tui.ultralytics import StopwatchCallback as S; S().add_to(model)"
    code = SCRIPT.read_text().replace("model.train(", f"{line}\nmodel.train(")
    assert_ends_on_its_own_best(inject(PYTHON, "-c", code, "classify"))
    assert len(declared(LOG)) == 1


def test_a_stop_saves_what_would_have_been_saved_only_at_the_end():
    inject(PYTHON, SCRIPT, "classify", "save=False")
    assert events(LOG)[-2:] == ["stopped", "end"]
    assert Path("fitness").exists()


def test_epochs_that_were_not_validated_do_not_count():
    inject(PYTHON, SCRIPT, "classify", "val=False", "epochs=8")
    assert list(series("fitness", "epoch", LOG)) == [8]
    assert [row["epoch"] for row in rows(LOG) if "event" not in row] == list(range(1, 9))


def test_a_resume_keeps_the_counter_and_the_best():
    crash = "model.add_callback('on_train_epoch_start', lambda it: 1 / (it.epoch != crash_at))"
    code = SCRIPT.read_text().replace("model.train(", f"{crash}\nmodel.train(")
    Path("job.py").write_text(f"import os\ncrash_at = int(os.environ['AT'])\n{code}")
    command, flags = [PYTHON, "job.py", "classify", "epochs=8"], ["--inject", "--patience", "50"]
    inject(*command, flags=flags, status=1, AT="4")
    assert "with its counter and best" in inject(*command, "resume=True", flags=flags, AT="-1")
    [run] = verdicts(LOG)
    assert run["evaluations"] == 8


def test_without_the_callback_its_results_name_best_pt():
    subprocess.run([PYTHON, SCRIPT, "detect", "epochs=100"], check=True, capture_output=True)
    [run] = verdicts("runs/train/results.csv")
    assert Path(run["weights"]["checkpoint"]).samefile(BEST)
    assert run["weights"]["value"] == run["best"]["value"] > 0
    command = [os.environ["STOPWATCH_BIN"], "check", "runs/train/results.csv"]
    worst = subprocess.check_output([*command, "--metric=val/cls_loss", "--mode=max"], text=True)
    assert re.search(rf"no checkpoint holds the best.*{BEST}", worst)
