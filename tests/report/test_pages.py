import csv
import json

import numpy as np
import pytest

COLUMN, NUMBER, LABEL = "<script>f()</script>", r"$\frac{$ &amp;", "</title><b>y"
VALUES = ["<img src=x.png>", "</svg><iframe>", "_$a^$ \"'", "点击"]


@pytest.fixture(scope="module")
def awkward(run, tmp_path_factory):
    """A log with markup for names, an ensemble and a weighted glm."""
    folder, random = tmp_path_factory.mktemp("awkward"), np.random.default_rng(0)
    level, (x, age) = random.integers(4, size=1500), random.normal(size=(2, 1500))
    y = random.random(1500) < 1 / (1 + np.exp(1 - x - level / 2 - age / 2))
    with open(log := folder / "log.csv", "w", newline="", encoding="utf-8") as file:
        rows = [
            [int(y[i]), f"2024-03-{1 + i // 150:02}", VALUES[level[i]], x[i] if i % 9 else "", age[i]]
            for i in range(1500)
        ]
        csv.writer(file).writerows([[LABEL, "day", COLUMN, NUMBER, "age"], *rows])
    train = ("train", log, "--label", LABEL)
    run(*train, "--time", "day", "-p", "bits=12", "-o", folder / "e")
    run(*train, "--model", "glm", "--drop", "day", "--confounders", "age", "-o", folder / "g")
    return log, folder / "e", folder / "g"


def opened(browser, page, *headings):
    seen = browser(page)
    assert seen["console"] == []
    assert seen["requests"] == [page.as_uri()]
    assert not {"script", "img", "iframe", "b"} & set(seen["elements"])
    assert not seen["overflows"]
    assert [h for h in headings if not any(each.endswith(h) for each in seen["headings"])] == []
    return seen


def test_a_report_shows_names_as_text(run, browser, awkward, tmp_path):
    log, *models = awkward
    page = tmp_path / "r.html"
    run("report", *models, "--data", log, "--slice", COLUMN, "--costs", "tp=2,fp=-1", "-o", page)
    headings = (
        "ROC,recall,Lift,Calibration,by class,matrix,Profit,Loss,curve,bag,importance,coefficients,weights"
    )
    seen = opened(browser, page, *headings.split(","))
    assert {COLUMN, NUMBER, *VALUES, "2024-03-01"} <= set(seen["drawn"])
    assert f"Predicting {LABEL}" in seen["text"]


def test_the_browser_notices_a_faulty_page(browser, tmp_path):
    (page := tmp_path / "faulty.html").write_text("<img src=x.png><script>f()</script>")
    seen = browser(page)
    assert seen["console"] and len(seen["requests"]) == 2


def test_boundaries_of_three_classes(run, browser, blobs, tmp_path):
    for kind in ("qda", "svm"):
        run("train", blobs[0], "--label", "y", "--model", kind, "-o", tmp_path / kind)
    run("report", tmp_path / "qda", tmp_path / "svm", "--data", blobs[0], "-o", tmp_path / "r.html")
    opened(browser, tmp_path / "r.html", "qda: decision boundaries", "svm: decision boundaries", "svm: ROC")


def test_a_profile_shows_names_as_text(run, browser, awkward, tmp_path):
    run("profile", awkward[0], "--label", LABEL, "-o", tmp_path / "p.html")
    seen = opened(browser, tmp_path / "p.html", "Class balance", "Missing values", NUMBER, "4 levels")
    assert {NUMBER, "11.1%"} <= set(seen["drawn"])


def test_a_search_marks_its_best(run, browser, blobs, tmp_path):
    tune = ("tune", blobs[0], "--label", "y", "--model", "knn", "--grid", "k=1,30", "--json", "--plot")
    best = json.loads(run(*tune, tmp_path / "t.html").stdout)["best"]
    assert f"best: {best['k']}" in opened(browser, tmp_path / "t.html")["drawn"]
    run(*tune, tmp_path / "t.png")
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


def test_the_figures_are_those_of_compare(run, awkward, tmp_path):
    given = (*awkward[1:], "--data", awkward[0], "--sample", "3", "--json")
    report = json.loads(run("report", *given, "-o", tmp_path / "r.html").stdout)
    assert report == json.loads(run("compare", *given).stdout) | {"output": str(tmp_path / "r.html")}


def test_no_page_replaces_an_input(run, awkward):
    log, model, _ = awkward
    before = log.read_bytes(), model.read_bytes()
    run("report", model, "--data", log, "-o", model, status=1)
    run("report", model, "--data", log, "-o", log, status=1)
    run("profile", log, "-o", log, status=1)
    run("tune", log, "--label", LABEL, "--grid", "bits=8,9", "--plot", log, status=1)
    assert before == (log.read_bytes(), model.read_bytes())
