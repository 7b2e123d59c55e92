import base64
import json
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest

from cpc.report._book import CHAPTERS
from cpc.report._figures import _short


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def drawn(self):
        """The words in each image."""
        sources = (attrs["src"].split(",")[1] for tag, attrs in self.tags if tag == "img")
        return [set(ElementTree.fromstring(base64.b64decode(s)).itertext()) for s in sources]


def test_the_page_is_self_contained_and_names_stay_text(report_json, simulate, save_csv, tmp_path):
    classes = np.array(["<b>bold</b>", r"$\frac$ & $", "<script>猫</script>"])
    model = simulate(400, sharpness=2)
    first = save_csv("<i>_$a$.csv", model.probs, classes[model.labels], classes)
    second = save_csv("b.csv", simulate(400).probs, classes[model.labels], classes)
    settings = dict(mpl.rcParams)
    found = report_json(first, "--against", second, "--html", tmp_path / "new" / "report.html")
    assert dict(mpl.rcParams) == settings

    page = Page(tmp_path / "new" / "report.html")
    assert not {"b", "i", "script"} & {tag for tag, _ in page.tags}
    for text in ("<b>bold</b>", "<i>_$a$.csv", f"{found['ece']:.2%}", "overconfident"):
        assert text in page.text
    loaded = (attrs for tag, attrs in page.tags if tag != "a")
    addresses = [attrs[key] for attrs in loaded for key in ("src", "href") if key in attrs]
    assert all(address.startswith("data:") for address in addresses)

    images = [attrs for tag, attrs in page.tags if tag == "img"]
    assert len(images) == 10
    assert all(image["alt"] for image in images)
    assert {*classes, "<i>_$a$.csv"} <= set().union(*page.drawn())


@pytest.mark.parametrize("labels", [[0, 1, 2], [1, 2, 0]], ids=["no mistake", "only mistakes"])
def test_a_degenerate_model_gets_a_page(report_json, save_npz, tmp_path, labels):
    report_json(save_npz(probs=np.eye(3), labels=labels), "--html", tmp_path / "report.html")
    assert "There is no temperature scaling" in Page(tmp_path / "report.html").text


def test_the_page_of_a_rare_event_shows_small_risks(cpc_command, save_npz, tmp_path):
    path, target = (
        save_npz(probs=np.full(2000, 0.05), labels=np.arange(2000) < 20),
        tmp_path / "a.html",
    )
    assert str(target) in cpc_command("report", path, "--html", target).out
    page = Page(target)
    assert {"0.1%", "1%", "10%", "Observed rate"} <= page.drawn()[0]
    assert "--html" not in page.text
    assert page.text.index("Expected events") < page.text.index("Accuracy")


@pytest.mark.parametrize("pattern", ["{}" + "x" * 60, "x" * 40 + "{}" + "x" * 40, "x" * 60 + "{}"])
def test_long_names_stay_distinct_in_a_legend(pattern):
    short = _short([pattern.format(part) for part in ("", "1", "2")])
    assert len(set(short)) == 3
    assert max(map(len, short)) <= 28


def test_predictions_are_never_overwritten(cpc_command, simulate, save_csv, tmp_path):
    model = simulate(50)
    first, second = (save_csv(name, model.probs, model.labels) for name in ("a.html", "b.csv"))
    before = first.read_bytes()
    for target in (first, second, tmp_path):
        for option in ("--html", "--save-repair"):
            assert cpc_command("report", first, option, target).status == 2
    assert first.read_bytes() == second.read_bytes() == before


def links(report_json, save_npz, tmp_path):
    report_json(save_npz(probs=[0.2, 0.7], labels=[0, 1]), "--html", tmp_path / "a.html")
    return [attrs["href"] for tag, attrs in Page(tmp_path / "a.html").tags if tag == "a"]


def test_chapters_are_links_in_the_books_own_workflow(report_json, save_npz, tmp_path, monkeypatch):
    for name, value in {"SERVER_URL": "https://example.org", "REF_NAME": "v2"}.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/name")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(root := Path(__file__).parents[2]))
    (link,) = links(report_json, save_npz, tmp_path)
    assert (root / link.removeprefix("https://example.org/owner/name/blob/v2/")).is_file()
    assert all((root / "notebooks" / f"{name}.ipynb").is_file() for name in CHAPTERS.values())
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))  # a user's own project
    assert links(report_json, save_npz, tmp_path) == []


def test_chapters_are_links_if_pip_knows_the_repository(
    report_json, save_npz, tmp_path, monkeypatch
):
    (folder := tmp_path / "cpc_calibration-1.0.dist-info").mkdir()
    origin = {"url": "https://github.com/owner/name.git", "vcs_info": {"commit_id": "abc"}}
    (folder / "direct_url.json").write_text(json.dumps(origin))
    (folder / "METADATA").write_text("Name: cpc-calibration\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    (link,) = links(report_json, save_npz, tmp_path)
    assert link.startswith("https://github.com/owner/name/blob/abc/notebooks/12-")
