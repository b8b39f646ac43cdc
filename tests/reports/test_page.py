"""The page in real Chromium."""

import csv
import json
import shutil
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from session_audit.flows.demo import write_demo
from session_audit.transforms import spreadsheets
from session_audit.transforms.identity import lifecycle
from support import DAY, HOUR, T0, cli, cohort, jsonl

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
needs_browser = pytest.mark.skipif(
    not BROWSER, reason="no Chromium on the PATH, so the page is not tested in a browser"
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
ODD = [
    "<img src=x onerror=alert(1)>",
    "</script><b>&amp;",
    "it's $(touch pwned) `x` --as no",
    "-rf",
    "a[1]*.md",
    "new\nline",
    "{{ 7*7 }}",
]


@contextmanager
def opened(path, **options):
    """Fails if the page logs an error, opens a dialog or asks for anything but itself."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=QUIET)
        page, faults = browser.new_page(**options), []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.goto(path.as_uri())
        yield page
        assert faults == []


@pytest.fixture
def demo(tmp_path):
    cli("run", "--direct", "--config", write_demo(tmp_path / "demo"))
    return tmp_path / "demo/audit/reports/latest"


@needs_browser
def test_without_javascript_the_page_gives_the_figures_of_report_json(demo):
    report = json.loads((demo / "report.json").read_text())
    with opened(demo / "index.html", java_script_enabled=False, viewport={"width": 1280, "height": 720}) as page:
        for index, each in enumerate(report["cohorts"]):
            card = page.locator(f"[data-cohort='{index}']")
            expect(card.locator("h3")).to_contain_text(each["decision"])
            expect(card.locator(".counts")).to_be_in_viewport()
            cells = [*card.locator("[data-figure]").all(), *page.locator(f"#cohort-{index + 1} [data-figure]").all()]
            assert [int(cell.text_content()) for cell in cells] == [
                each[cell.get_attribute("data-figure")] for cell in cells
            ]
            assert len(cells) == 5
        expect(card).to_contain_text("2.9% among the 80.8% we could classify; between 2.4% and 21.6% overall")
        cells = page.locator("#identity [data-figure], #accounting [data-figure]").all()
        for cell in cells:
            value = report
            for key in cell.get_attribute("data-figure").split("."):
                value = value[key]
            assert cell.text_content() == f"{value:,}"
        assert len(cells) == 27


@needs_browser
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_accessible_and_no_wider_than_the_screen(demo, site, scheme, width):
    site.run()
    with opened(demo / "index.html", color_scheme=scheme, viewport={"width": width, "height": 800}) as page:
        for path in (demo / "index.html", demo.parent / "index.html", site.data / "reports/latest/index.html"):
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
            violations = Axe().run(page).response["violations"]
            assert [
                (each["id"], each["nodes"][0]["html"])
                for each in violations
                if each["impact"] in ("serious", "critical")
            ] == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        expect(page.locator("main")).to_contain_text("session-audit hook install")


@needs_browser
def test_deployments_close_together_are_all_named_and_never_overprinted(site):
    until = site.healthy_cohort(producer="v5")
    for name, day in (("v2", 0), ("v3", 1), ("v4", 4)):
        site.sweep(at=T0 + day * DAY, start=T0 + day * DAY, producer=name)
    site.run(until)
    with opened(site.data / "reports/latest/index.html", viewport={"width": 360, "height": 800}) as page:
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        charts = page.locator(".columns:has(.plot)").filter(has_text="v5 deployed")
        labels = charts.locator("figure").first.locator("text", has_text="deployed").all()
        boxes = sorted((box["x"], box["x"] + box["width"]) for box in (label.bounding_box() for label in labels))
        assert len(boxes) == 2
        assert boxes[0][1] <= boxes[1][0]
        expect(page.locator("main")).to_contain_text("Also deployed: v2 on 2026-03-02, v3 on 2026-03-03.")


@needs_browser
def test_sort_filter_and_drill_down_by_keyboard(demo):
    with opened(demo / "index.html") as page:
        queue = page.locator("#cohort-2 .queue")
        queue.locator("summary").first.press("Enter")
        paths = queue.locator("tbody th:visible")
        for _ in range(2):
            queue.get_by_role("button", name="Path").press("Enter")
        expect(paths).to_have_text([f"journal/{number}.md" for number in (2, 1, 0)])
        queue.get_by_label("Filter").fill("1.MD")
        expect(paths).to_have_text(["journal/1.md"])

        page.locator("[data-cohort='1']").get_by_role("link", name="missing a verdict").press("Enter")
        place = page.locator("#cohort-2-coverage + details .place").first
        expect(place).to_be_in_viewport()
        file, _, line = place.text_content().rpartition(":")
        with open(file) as sweeps:
            assert (
                json.loads(sweeps.readlines()[int(line) - 1])["session_start"]
                < (datetime.now(UTC) - 50 * DAY).isoformat()
            )
        for link in page.eval_on_selector_all("a", "links => links.map((each) => each.getAttribute('href'))"):
            assert page.locator(link).count() == 1 if link[0] == "#" else (demo / link).is_file(), link

        expect(page.locator("#stale")).to_be_hidden()
        page.clock.set_fixed_time(datetime.now(UTC) + 5 * HOUR)
        page.reload()
        expect(page.locator("#stale")).to_be_visible()
        expect(page.locator("#age")).to_have_text("5 hours old.")


@needs_browser
def test_odd_names_stay_text_and_their_commands_work(site, scratch_home):
    name = "-<b>'v2"
    for text in ODD:
        site.sweep(text, verdict="refuse", path=text, producer=name, backend=text)
        site.sweep(text, verdict=text, producer=name, backend=text)
        site.record(text, site.root / text, harness=text)
    site.run()
    with opened(site.data / "reports/latest/index.html") as page:
        assert page.locator("b, img").count() == 0
        assert page.locator("script").count() == 1
        assert {text.replace("\n", "\\n") for text in ODD} == set(page.locator(".queue tbody th").all_text_contents())
        page.get_by_label("Record as").select_option("false-alarm")
        commands = page.locator(".queue tbody .command").all_text_contents()
        commands.append(page.locator("#findings + details .command").first.text_content())
        rows = page.locator("#cohort-1-days .command").text_content()
    for command in commands:
        assert subprocess.check_output(command, shell=True, text=True).startswith(("Reviewed 1 path", "Acknowledged 1"))
    assert len(subprocess.check_output(rows, shell=True).splitlines()) == 1 + 2 * len(ODD)
    assert {path["review"] for path in cohort(site.run(), name)["refused_paths"]} == {"false-alarm"}
    assert not (scratch_home / "pwned").exists()


@pytest.mark.parametrize("total", [0, 4, 5])
def test_findings_are_stored_and_listed_whole_across_batches(site, monkeypatch, total):
    monkeypatch.setattr(spreadsheets, "_BATCH", 2)
    monkeypatch.setattr(lifecycle, "_BATCH", 2)
    for index in range(total):
        site.record(f"a{index:03}", None)
    first, again = site.run()["findings"], site.run()["findings"]
    with (site.data / "reports/latest/findings.csv").open(encoding="utf-8-sig") as file:
        rows = csv.DictReader(file)
        assert [row["id"].lstrip("'") for row in rows] == [each["id"] for each in first]
        assert rows.fieldnames[0] == "id"
    assert (len(first), first) == (total, again)


def test_a_spreadsheet_keeps_every_cell_as_text(site):
    cells = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "1e23", "0042", "TRUE", "1/2", "1e+5", "$5", "(5)"]
    for text in [*cells, "notes/a,b.md"]:
        site.sweep(verdict="refuse", path=text)
    site.run()
    for name in ("paths", "refusals"):
        with open(site.data / f"reports/latest/{name}.csv", encoding="utf-8-sig", newline="") as file:
            assert {row["path"] for row in csv.DictReader(file)} == {"notes/a,b.md", *(f"'{text}" for text in cells)}


def test_a_very_large_report_stays_under_3_mb_with_complete_lists(site):
    rows = (
        site.sweep_row(verdict="refuse", path=f"d{index % 400}/{index}.md", producer=f"v{index % 10}")
        for index in range(20_000)
    )
    site.append(site.sweeps, jsonl(*rows))
    site.append(site.records, jsonl(*({"session_id": site.uuid(), "timestamp": T0} for _ in range(10_000))))
    assert len(site.run()["findings"]) == 10_000
    latest = site.data / "reports/latest"
    assert (latest / "index.html").stat().st_size < 3e6
    assert "Showing 20 of 10,000 findings" in (latest / "index.html").read_text()
    assert [len((latest / f"{name}.csv").read_text().splitlines()) - 1 for name in ("paths", "findings")] == [
        20_000,
        10_000,
    ]
