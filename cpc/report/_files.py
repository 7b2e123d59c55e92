"""The report from files and to files, for ``cpc report``."""

import json
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from cpc._files import check_replaceable, same_file, write_text
from cpc._json import strict_json
from cpc.posthoc import Calibrator
from cpc.report._reader import ReadOptions, read_files
from cpc.report._report import Report, Settings
from cpc.report._words import Usage, say, wrap

_ENDS = 1000  # the bytes at each end of a file by which we know our own


@dataclass(frozen=True)
class Request:
    """The files of one call of ``cpc report``, and how to read them."""

    paths: list[Path]
    options: ReadOptions
    settings: Settings
    second_logits: bool
    html: Path | None
    repair: Path | None
    force: bool

    def check_outputs(self, more_repairs: Sequence[Path] = ()) -> None:
        """Refuse to write on an input, twice on one file, or on a file that is not ours."""
        taken = {path: "is an input" for path in (*self.paths, self.options.labels) if path}
        outputs: list[tuple[str, Path | None, Callable[[Path], bool]]]
        outputs = [("--html", self.html, _is_page)]
        outputs += [("--save-repair", path, _is_repair) for path in (self.repair, *more_repairs)]
        for option, path, is_ours in outputs:
            if path is None:
                continue
            if use := next((use for other, use in taken.items() if same_file(path, other)), None):
                raise ValueError(f"{option} {path} {use}. Name another file.")
            check_replaceable(path, is_ours, force=self.force, option=option)
            taken[path] = f"is the same file as {option}"

    def usages(self, *, private: bool) -> list[Usage]:
        """A page may be shared, so it is ``private``: its commands name no folder."""

        def typed(value: object) -> str:
            text = value.name if private and isinstance(value, Path) else str(value)
            return shlex.quote(_printable(text))

        percent = self.options.percent and not self.second_logits
        second = replace(self.options, logits=self.second_logits, percent=percent)
        given = asdict(second) | {"bands": self.settings.bands, "seed": self.settings.seed or None}
        given["repair_method"] = self.settings.method != "auto" and self.settings.method
        words = ["cpc report", typed(self.paths[-1])]
        for name, value in given.items():
            if value is not None and value is not False:
                words += [f"--{name.replace('_', '-')}", *[typed(value)] * (value is not True)]
        borrowed = {second.group, second.by, second.weight, second.count} - {"none"}
        return [
            Usage(True, saved=typed(self.repair) if self.repair else ""),
            Usage(True, " ".join(words), tuple(sorted(filter(None, borrowed)))),
        ]


def report_on(request: Request) -> Report:
    request.check_outputs()
    given = read_files(request.paths, request.options, second_logits=request.second_logits)
    return Report(given, _names(request.paths), request.settings, request.usages(private=False))


def deliver(report: Report, request: Request, *, as_json: bool) -> str:
    """Write the files that were asked for, or none if one is refused; return what to print."""
    found, by, texts, parts = report._found[0], report._by, {}, {}
    if html := request.html:
        texts[html] = report._html(report._describe(request.usages(private=True)), whole_page=True)
    if path := request.repair:
        about = {"model": found.model.name, "read_from": found.model.data.read_from}
        texts[path] = strict_json(report.fit_repair().to_dict() | about)
        for i, name in enumerate(found.advised_subgroups, 1):
            words = "-".join(re.findall(r"\w+", f"{i} {name[:40]}"))
            parts[name] = path.with_stem(f"{path.stem}-{words}")
            rows = {"subgroup": by and by.saved(name)}
            texts[parts[name]] = strict_json(report.fit_repair(name).to_dict() | about | rows)
    request.check_outputs(list(parts.values()))
    for target, text in texts.items():
        write_text(target, text)
    written = {"html": html, "repair": path} | ({"subgroup_repairs": parts} if parts else {})
    if as_json:
        return strict_json(report.to_dict() | {"written": written}, indent=2, default=str)
    return "\n\n".join([str(report), *map(wrap, say("written", found, written))])


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_ENDS)
        file.seek(max(path.stat().st_size - _ENDS, 0))
        end = file.read(_ENDS)
    return b"<title>Calibration of " in start and b"<p>Made by cpc " in end


def _is_repair(path: Path) -> bool:
    with path.open("rb") as file:
        if b'"version"' not in (start := file.read(_ENDS)):  # so a huge file is not read
            return False
        try:
            Calibrator.from_dict(json.loads(start + file.read()))
        except (ValueError, RecursionError):
            return False
    return True


def _names(paths: list[Path]) -> list[str]:
    """Name each file as briefly as tells it apart, so that a shared page shows no private path."""
    names = [path.name for path in paths]
    if len(set(names)) < len(names):
        first, second = (path.absolute().parts for path in paths)
        differing = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
        start = next(differing, -1)
        names = [str(Path(*parts[start:])) for parts in (first, second)]
    return list(map(_printable, names))


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)
