"""The web page, in a real browser."""

import json
import os
import re
import subprocess
from functools import partial

from playwright.sync_api import expect

import longmix

MARKUP = "<img src=x onerror=alert(1)> it's $HOME"


def enter_key(page, key):
    page.get_by_label("API key").fill(key)
    page.get_by_label("API key").press("Enter")


def fit(page, formula):
    page.get_by_label("Formula", exact=True).fill(formula)
    page.get_by_role("button", name="Fit model").click()


def open_view(page, name):
    page.get_by_role("navigation").get_by_role("button", name=name).click()


def test_from_upload_to_trajectory(page, server, tmp_path):
    frame = longmix.example_study(40)
    frame.assign(marker=frame.marker + 2 * frame.years**2).to_csv(tmp_path / "study.csv", index=False)
    expect(page.get_by_role("alert")).to_contain_text("needs a valid API key")
    enter_key(page, server.keys["write"])
    page.set_input_files("#file", tmp_path / "study.csv")
    expect(page.get_by_role("row", name="arm")).to_contain_text("2: control, treated")

    fit(page, "marker ~ yaers * arm + (years | id)")
    expect(page.locator("#fit-problem mark")).to_have_text("yaers")
    expect(page.locator("#fit-problem")).to_contain_text("Did you mean 'years'?")

    page.select_option("[name=time]", "years")
    fit(page, "marker ~ years * arm + (years | id)")
    report = page.frame_locator("#report")
    expect(report.get_by_role("rowheader", name="years:arm[treated]")).to_be_visible()
    expect(report.get_by_alt_text("Trajectories")).not_to_have_js_property("naturalWidth", 0)
    expect(report.locator(".kicker")).to_have_css("text-transform", "uppercase")

    open_view(page, "Checks")
    curvature = page.locator("#checks-view .entry", has=page.get_by_role("heading", name="Curvature"))
    curvature.get_by_role("button", name="Apply and fit").first.click()
    expect(page.locator("#formula")).to_have_value(re.compile(r"ns\(years"))
    expect(curvature).to_contain_text("No concern")

    open_view(page, "Charts")
    page.select_option("#chart-name", "variogram")
    expect(page.locator("#chart svg")).to_contain_text("Semivariance")
    with page.expect_download() as download:
        page.get_by_role("button", name="PNG").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")

    open_view(page, "Subjects")
    expect(page.locator("#trajectory svg")).to_contain_text("Subject S001")
    page.get_by_label("Next subject").click()
    expect(page.locator("#trajectory svg")).to_contain_text("Subject S002")
    expect(page.locator("#trajectory .role-mark.mark-symbol path")).to_have_count(len(frame.query("id == 'S002'")))
    page.fill("#subject", "nobody")
    page.press("#subject", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("no rows of 'nobody'")
    expect(page.locator("#trajectory svg")).to_have_count(0)


def test_names_and_cells_stay_text_in_the_page_and_in_curl(page, server, tmp_path):
    frame, name = longmix.example_study(20), "it's $(a study).csv"
    frame.assign(id=MARKUP + frame.id).rename(columns={"marker": MARKUP}).to_csv(tmp_path / name, index=False)
    enter_key(page, server.keys["write"])
    page.set_input_files("#file", tmp_path / name)
    page.get_by_role("button", name=MARKUP).click()
    expect(page.locator("#formula")).to_have_value(f"`{MARKUP}`")
    fit(page, formula := f"`{MARKUP}` ~ years + (1 | id)")
    open_view(page, "Subjects")
    expect(page.locator("#trajectory svg")).to_contain_text(f"Subject {MARKUP}S001")
    page.locator("#trajectory .role-mark.mark-symbol path").first.hover()
    expect(page.locator("#vg-tooltip-element")).to_contain_text("Measured")
    open_view(page, "curl")
    commands = page.locator("#curl-view pre").all_text_contents()
    assert not page.locator("img[src=x]").count() and server.keys["write"] not in "".join(commands)

    environment = {"PATH": os.environ["PATH"], "LONGMIX_KEY": server.keys["write"]}
    run = partial(subprocess.run, cwd=tmp_path, env=environment, capture_output=True, check=True)
    uploaded, fitted, *_ = [run(["sh", "-c", command]).stdout for command in commands]
    assert (json.loads(uploaded)["name"], json.loads(uploaded)["n_rows"]) == (name, len(frame))
    assert json.loads(fitted)["model"]["spec"]["formula"] == formula
    assert (tmp_path / "subject.png").read_bytes().startswith(b"\x89PNG")
    assert "Fixed effects" in (tmp_path / "report.html").read_text()


def test_a_running_fit_shows_its_progress_and_can_be_cancelled(page, server):
    """The replies are staged, since no real fit is both long enough and quick enough for a test."""
    document = {"id": "fit_1", "status": "running", "progress": 0.4, "error": None, "model": None}

    def reply(route):
        if route.request.url.endswith("/cancel"):
            document["status"] = "cancelled"
        route.fulfill(json=document)

    page.route(re.compile("/v1/fits"), reply)
    enter_key(page, server.keys["write"])
    page.select_option("#datasets", "dataset_example")
    fit(page, "marker ~ years + (1 | id)")
    expect(page.get_by_role("progressbar")).to_have_js_property("value", 0.4)
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#fit-status")).to_have_text("Cancelled.")
    expect(page.get_by_role("button", name="Fit model")).to_be_enabled()


def test_a_refused_file_is_read_again_under_the_option_that_it_needs(page, server, tmp_path):
    (tmp_path / "old.csv").write_bytes("id,größe\n1,2\n".encode("cp1252"))
    enter_key(page, server.keys["write"])
    page.set_input_files("#file", tmp_path / "old.csv")
    expect(page.get_by_role("alert")).to_contain_text("encoding")
    page.get_by_text("Reading options").click()
    page.get_by_label("Encoding").fill("cp1252")
    page.get_by_label("Encoding").press("Tab")
    expect(page.get_by_role("button", name="größe")).to_be_visible()
