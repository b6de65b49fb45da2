"""Both analysis pages, as MLflow's own UI shows an artifact."""

import socket

from datamodules.gap_example import GapAnswer, Label
from datamodules.language import syntax
from jobs.analysis import gap_page
from jobs.analysis.gap_pairs import minimal_pairs
from jobs.analysis.gap_probe import Analysed
from jobs.tasks.chains import ChainTask
from tests.commands import store
from tests.jobs.analysis.worked import KEY, RESPONSE, marked
from tests.jobs.sweep.test_sweep import started, wait_for

FRAME_WIDTHS = 781, 514  # in a window of 1280, without and with MLflow's assistant beside it
CUT_OFF = """() => [...document.querySelectorAll("html, section, summary > *")]
    .filter(box => box.scrollWidth > box.clientWidth).map(box => box.id || box.tagName)"""
MOST_LINES = """cells => Math.max(...cells.map(cell => {
    const range = new Range();
    range.selectNodeContents(cell);
    return new Set([...range.getClientRects()].map(line => line.top)).size;
}))"""


def write_pages(folder):
    name = "6053_evelina_or_the_history_of_a_young_ladys_entrance_into_the_world_brat"
    sides = [marked(KEY, name, genre="novel")], [marked(RESPONSE, name)]
    ChainTask().report(*sides, folder / "model", folder, "small on litbank, test split")
    examples = [pair.example for pair in minimal_pairs()]
    answers = [GapAnswer.choosing(Label.NEITHER)] * len(examples)
    names = "gap-weighted-bert (stand-in: encoder=/home/ann/models/bert)", "gap-lstm", "gap-best"
    systems = [Analysed(name, answers, answers) for name in names]
    gap_page.write_page(examples, systems, folder / "gap.html", "three on gap, dev split")


def test_the_pages_in_the_artifact_frame(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(syntax, "MODEL", "no_such_model")
    write_pages(tmp_path / "pages")
    client = store(tmp_path)
    experiment = client.create_experiment("corefgrid", str(tmp_path / "artifacts"))
    run = client.create_run(experiment).info.run_id
    client.log_artifacts(run, tmp_path / "pages")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"

    with started("-m", "jobs.cli", "ui", "--out", tmp_path, "--port", port):
        wait_for(f"{address}/health")
        tab = browser.new_page(viewport={"width": 1280, "height": 800})
        tab.set_default_timeout(90_000)
        tab.goto(f"{address}/#/experiments/{experiment}/runs/{run}/artifacts")
        frame = tab.frame_locator("iframe")

        def at_each_width():
            for width in FRAME_WIDTHS:
                tab.add_style_tag(content=f"iframe {{ width: {width}px !important }}")
                inside = tab.locator("iframe").element_handle().content_frame()
                inside.wait_for_function("width => innerWidth === width", arg=width)
                yield inside

        tab.get_by_text("analysis.html", exact=True).click()
        frame.get_by_role("link", name="documents").press("Enter")
        top = frame.locator("#documents").evaluate("box => box.getBoundingClientRect().top")
        assert top < tab.locator("iframe").bounding_box()["height"] / 2
        frame.locator(".text .wrong_link").click()
        assert frame.locator("aside strong").text_content() == "he"
        assert frame.locator("#subject").text_content() == "small on litbank, test split"
        for inside in at_each_width():
            assert inside.evaluate(CUT_OFF) == []
            assert inside.locator("#classes .quiet, .columns > *").evaluate_all(MOST_LINES) <= 2

        tab.get_by_text("gap.html", exact=True).click()
        frame.locator("#pairs").wait_for()
        assert frame.locator("#subject").text_content() == "three on gap, dev split"
        for inside in at_each_width():
            assert inside.evaluate(CUT_OFF) == []
