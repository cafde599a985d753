"""Knows nothing of stopwatch-tui. Its arguments are the task, then settings as `name=value`."""

import sys
from ast import literal_eval
from pathlib import Path

from ultralytics import YOLO

task, *words = sys.argv[1:]
settings = {"epochs": 500, "imgsz": 32, "batch": 8, "nbs": 8, "plots": False, "warmup_epochs": 0}
settings |= {name: literal_eval(value) for name, value in (word.split("=") for word in words)}
data = {"classify": "shapes", "detect": "boxes.yaml"}[task]

model = YOLO("runs/train/weights/last.pt" if "resume" in settings else f"tiny-{task}.yaml", task)
model.train(data=str(Path(data).absolute()), project=Path("runs").absolute(), **settings)
Path("fitness").write_text(str(model.val(imgsz=32, batch=16, plots=False).fitness))
