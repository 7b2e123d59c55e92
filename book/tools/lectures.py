"""The lectures of book/kit, as lists of slides. book/kit/lectures/README.md has the format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from book.tools.sources import KIT

Plan = dict[str, Any]  # what one slide shows

SINGLE_LECTURE = KIT / "lecture.yml"
MODULE = sorted((KIT / "lectures").glob("*.yml"))


@dataclass(frozen=True)
class Lecture:
    title: str
    slides: list[Plan]


def read_lectures() -> dict[str, Lecture]:
    """Each lecture, by the path of its deck in the kit."""
    module = [_load(path) for path in MODULE]
    by_title = {
        slide["title"]: {"chapter": part["chapter"], **slide}
        for lecture in module
        for part in lecture["parts"]
        for slide in part["slides"]
        if not isinstance(slide, str)
    }
    lectures = {"lecture.pptx": _in_full(_load(SINGLE_LECTURE), by_title)}
    for index, (path, lecture) in enumerate(zip(MODULE, module, strict=True)):
        week = index // 2 + 1
        lecture["subtitle"] += f"\nWeek {week}, lecture {index + 1}"
        lectures[f"week-{week}/lecture-{path.stem}.pptx"] = _in_full(lecture, by_title)
    return lectures


def _in_full(lecture: dict[str, Any], by_title: dict[str, Plan]) -> Lecture:
    """With its cover, outcomes, timetable and take-aways."""
    timetable, slides, start = [["Part", "Minutes"]], [], 0
    for part in lecture["parts"]:
        end = start + part["minutes"]
        timetable.append([part["title"], f"{start}–{end}"])
        for position, slide in enumerate(part["slides"]):
            title = slide if isinstance(slide, str) else slide["title"]
            if title not in by_title:
                raise ValueError(f"no slide in book/kit/lectures has the title {title!r}")
            timing = f"Minutes {start} to {end}." if position == 0 else ""
            slides.append(by_title[title] | {"part": part["title"], "timing": timing})
        start = end
    cover = {key: lecture[key] for key in ("title", "subtitle", "notes")}
    outcomes = {
        "title": "By the end, you can",
        "points": lecture["outcomes"],
        "notes": "Each part has a question for the room. The notes of its slide give the answer.",
    }
    plan = {
        "title": "The plan",
        "rows": timetable,
        "notes": "The minutes include the questions. The first slide of each part repeats them.",
    }
    take_aways = {
        "title": "Take-aways",
        "points": lecture["take-aways"],
        "notes": "Go back to the outcomes on slide 2, and ask which is least clear.",
    }
    return Lecture(lecture["title"], [cover, outcomes, plan, *slides, take_aways])


def _load(path: Path) -> dict[str, Any]:
    return yaml.safe_load(path.read_bytes())
