"""The `paper` scale's study of classes, with its searches on the 4,000 images that it trains on.

`cpc run classes --scale paper` searches on 45,000 images, which takes longer than all the rest.
This trains only the runs that the book's folder of records lacks.
"""

import argparse
from pathlib import Path

from cpc import lab

RECORDS = Path(__file__).parents[1] / "notebooks" / "results" / "cifar"
CONTROL = "scaled-cross-entropy"
METHODS = ["cross-entropy", CONTROL, "cpc"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default=RECORDS, help="another folder, to train every run anew")
    parser.add_argument("--workers", type=int, help="how many runs at once")
    options = parser.parse_args()
    print(lab.run_study("classes", scale="paper", methods=METHODS, n_train=4000, **vars(options)))
