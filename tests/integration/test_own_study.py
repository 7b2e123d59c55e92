"""Runs the scripts of book/reference/own-studies.md as shown, on the real pretrained networks."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cpc import datasets, lab

PAGE = (Path(__file__).parents[2] / "book" / "reference" / "own-studies.md").read_text("utf-8")


def block(language):
    return re.search(rf"^```{language}\n(\w.*?)^```", PAGE, re.S | re.M)[1]


def test_fine_tuning_a_timm_model_from_a_script_and_from_the_command(tmp_path, monkeypatch):
    pytest.importorskip("timm")
    monkeypatch.chdir(tmp_path)
    # Fewer images, epochs and seeds, to save time.
    few = datasets.load("fashion").split(n_train=400, n_val=0)
    rows = {"train_x": few.train_x, "train_y": few.train_y}
    np.savez("fashion.npz", **rows, test_x=few.test_x[:60], test_y=few.test_y[:60])
    options = "recipe=recipe, data='fashion.npz', seeds=1, workers=2"
    script = block("python").replace("recipe=recipe", options).replace("epochs=6", "epochs=3")
    Path("finetune.py").write_text(script)
    printed = subprocess.check_output([sys.executable, "finetune.py"], text=True)
    assert "entropy bonus" in printed

    study = eval(block(""), {"lab": lab})
    assert study.scores.accuracy.min() > 0.3  # chance is 0.1
    confidence = study.search.set_index("strength").confidence
    assert confidence[1.0] < confidence[0.1]

    command = shlex.split(block("bash").replace("\\\n", ""))
    command = [Path(sys.executable).with_name(command[0]), *command[1:], "--seeds", "1"]
    command += ["--data", "fashion.npz"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Networks to train" not in done.stderr
    assert len(list(tmp_path.glob("runs/records/*"))) == 4
    assert len(list(tmp_path.glob("runs/figures/*.png"))) == 1


def test_fine_tuning_a_text_model_on_token_ids(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    topics = [["rain", "snow", "wind", "fog", "hail"], ["soup", "rice", "bread", "cake", "pasta"]]
    openings = ["is there", "tell me about", "i like", "no more", "what about the"]
    rows = [
        (f"{o} {words[i]}", y) for i in range(5) for y, words in enumerate(topics) for o in openings
    ]
    texts, labels = map(list, zip(*rows, strict=True))
    names = {"train_texts": texts[:40], "train_labels": labels[:40], "classes": ["weather", "food"]}
    names |= {"test_texts": texts[40:], "test_labels": labels[40:]}  # words that it has not seen
    script = re.search(r"^## Text.*?```python\n(.*?)^```", PAGE, re.S | re.M)[1]
    exec(script.replace(', "cpc"],', '], seeds=1, device="cpu",'), names)
    assert names["study"].scores.accuracy.min() >= 0.9
