import json
import random

from book.tools.folder import update_folder


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("[!.]*.*")}


def test_untouched_files_follow_the_book(tmp_path):
    update_folder(tmp_path, {"a/b.txt": b"old", "gone.txt": b"old"})
    assert update_folder(tmp_path, {"a/b.txt": b"new"}) == []
    assert contents(tmp_path) == {"a/b.txt": b"new"}


def test_an_edit_is_kept_and_a_newer_version_goes_beside_it(tmp_path):
    update_folder(tmp_path, {"a.txt": b"old"})
    (tmp_path / "a.txt").write_bytes(b"mine")
    (note,) = update_folder(tmp_path, {"a.txt": b"old"})
    assert "a.txt" in note
    assert contents(tmp_path) == {"a.txt": b"mine"}
    for _ in range(2):
        update_folder(tmp_path, {"a.txt": b"new"})
        assert contents(tmp_path) == {"a.txt": b"mine", "a.new.txt": b"new"}
    (tmp_path / "a.txt").unlink()
    update_folder(tmp_path, {"a.txt": b"new"})
    assert contents(tmp_path) == {"a.txt": b"new"}


def test_a_notebook_that_was_only_read_follows_the_book(tmp_path):
    def notebook(source, outputs=(), kernel="Python 3"):
        cells = [{"source": source, "outputs": outputs}]
        return json.dumps({"cells": cells, "metadata": {"kernel": kernel}}).encode()

    names = ["read.ipynb", "run.ipynb"]
    update_folder(tmp_path, dict.fromkeys(names, notebook("old")))
    (tmp_path / "read.ipynb").write_bytes(notebook("old", kernel="ipykernel"))
    (tmp_path / "run.ipynb").write_bytes(theirs := notebook("old", outputs=["a result"]))
    update_folder(tmp_path, dict.fromkeys(names, new := notebook("new")))
    assert contents(tmp_path) == {"read.ipynb": new, "run.ipynb": theirs, "run.new.ipynb": new}


def test_a_damaged_ledger_only_makes_us_more_careful(tmp_path):
    update_folder(tmp_path, {"a.txt": b"old"})
    (tmp_path / ".written.json").write_text("{")
    update_folder(tmp_path, {"a.txt": b"new"})
    assert contents(tmp_path) == {"a.txt": b"old", "a.new.txt": b"new"}


def test_no_order_of_edits_and_updates_loses_any_work(tmp_path):
    rng, theirs = random.Random(0), {}
    for step in range(300):
        name = rng.choice(["a.txt", "a.new.txt", "b.txt", "b.new.txt", "c.txt"])
        if (action := rng.random()) < 0.2:
            theirs[name] = b"theirs %d" % step
            (tmp_path / name).write_bytes(theirs[name])
        elif action < 0.5:
            theirs.pop(name, None)
            (tmp_path / name).unlink(missing_ok=True)
        else:
            names = rng.sample(["a.txt", "b.txt"], rng.randrange(3))
            update_folder(tmp_path, {name: rng.choice([b"one", b"two"]) for name in names})
        assert theirs.items() <= contents(tmp_path).items()
