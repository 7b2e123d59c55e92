"""What each of a file's columns holds."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["probabilities", "percentages", "logits", "log-probabilities"]


@dataclass(frozen=True)
class Layout:
    """Columns are given by position. In an archive, one array holds all the scores."""

    scores: tuple[int, ...]
    kind: Kind
    #: The class of each score. A single score is that of the second of two classes, or, with no
    #: classes, the confidence in the predicted class.
    classes: tuple[str, ...] = ()
    #: The column of labels, or an outcome column for each class.
    truth: tuple[int, ...] = ()
    predicted: int | None = None
    correct: int | None = None
    #: Whether classes that are named by numbers may be counted by the labels instead.
    names_may_mislead: bool = False
    group: int | None = None
    by: int | None = None
    weight: int | None = None
    count: int | None = None

    @property
    def used(self) -> set[int]:
        single = (self.predicted, self.correct, self.group, self.by, self.weight, self.count)
        return {*self.scores, *self.truth, *(i for i in single if i is not None)}
