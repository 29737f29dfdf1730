"""The DAG and the waste, in a browser."""

import re
import time

import pytest
from playwright.sync_api import expect

from heal_observe.dashboard.graphs import STEPS_A_PAGE
from heal_observe.store import Store
from support.dashboards import MARKUP, go, running_dashboard
from support.histories import Turn
from support.risky_logs import call_events
from support.trajectories import PASSING, failing

PATIENCE = 90_000
EDIT = ("Edit", {"file_path": "/shop/cart.py", "old_string": "1", "new_string": MARKUP}, "ok")
FAIL, PASS = (("Bash", {"command": "pytest"}, output) for output in (failing(), PASSING))
UNDO = ("Bash", {"command": "git checkout -- /shop/cart.py"}, "")


def session(name, calls):
    events = (
        each | {"gen_ai.step.id": each["gen_ai.tool.call.id"]} for each in call_events(name, calls, time.time_ns())
    )
    return [*Turn("acme", name, days_ago=2).prompt(f"Mend {name}").events, *events]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    loop = session(MARKUP, [EDIT, FAIL, EDIT, FAIL, EDIT, FAIL, UNDO, EDIT, PASS])
    Store(home).append([*loop, *session("long", [EDIT, PASS] * 200), *session("huge", [EDIT, PASS] * 2510)])
    with running_dashboard(home) as address:
        yield address


def open_dag(page, address):
    page.goto(address)
    page.locator(".dag.live").wait_for(timeout=PATIENCE)
    return page.get_by_role("group", name="Steps"), page.get_by_label("Details")


def test_waste_leads_to_the_steps_that_show_it_and_those_to_the_replay(page, address):
    page.goto(f"{address}/waste")
    page.get_by_role("link", name=f"Mend {MARKUP}").click(timeout=PATIENCE)
    _, details = open_dag(page, page.url)
    expect(details.locator("#waste")).to_contain_text("failed 3 times in a row")
    expect(page.locator(".dag-rows .wasted").first).to_be_visible()
    expect(page.locator("path.back")).to_have_count(1)
    expect(page.locator(".dag-sheet polygon").first).to_be_visible()
    expect(page.locator(".dag-rows")).to_contain_text("repair")
    expect(page.locator("#logged")).to_have_count(0)
    details.get_by_role("link", name="5", exact=True).click()
    expect(page).to_have_url(re.compile("#step-5$"))
    expect(details.get_by_role("heading")).to_contain_text(["pytest"])
    go(page, "Replay from here")
    expect(page.locator("#chosen").get_by_text("command: pytest", exact=True).last).to_be_visible()


def test_the_dag_zooms_and_pans_by_wheel_drag_buttons_and_keys(page, address):
    view, details = open_dag(page, f"{address}/steps?id=long")

    def scrolled():
        return view.evaluate("view => view.scrollTop")

    def row_height():
        return round(page.locator("#row-1").bounding_box()["height"])

    page.get_by_role("button", name="Zoom out").click()
    assert row_height() == 24
    page.keyboard.press("0")
    assert row_height() == 30
    view.hover()
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    expect(page.get_by_role("button", name="Actual size")).to_have_text("125%")
    page.mouse.wheel(0, 3000)
    expect(page.locator("#row-1")).not_to_be_in_viewport()

    page.keyboard.press("Home")
    box = view.bounding_box()
    page.mouse.move(box["x"] + 400, box["y"] + 300)
    page.mouse.down()
    page.mouse.move(box["x"] + 400, box["y"] + 100, steps=4)
    page.mouse.up()
    assert (scrolled(), page.url[-7:]) == (200, "#step-1")
    page.get_by_role("button", name="Pan down").click()
    assert scrolled() > 400

    for key in ("End", "ArrowUp"):
        page.keyboard.press(key)
    expect(details.get_by_role("link", name="Step 400")).to_be_visible()
    expect(page.locator("#row-400")).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(details.get_by_text("Choose a step to see")).to_be_visible()
    page.get_by_role("button", name="Fit").click()
    assert view.evaluate("view => view.scrollHeight - view.clientHeight") <= 1
    page.locator(".dag-map a").nth(50).click()
    expect(page.locator("#row-151.chosen")).to_be_in_viewport()

    go(page, "Replay from here")
    expect(page.locator("#chosen")).to_be_in_viewport()
    expect(page.get_by_text("201 to 400 of")).to_be_visible()


def test_a_link_opens_its_step_among_thousands_and_parents_lead_across_pages(page, address):
    _, details = open_dag(page, f"{address}/steps?id=huge&page=2#step-{STEPS_A_PAGE + 1}")
    details.get_by_role("link", name=str(STEPS_A_PAGE), exact=True).click()
    expect(page.locator(f"#row-{STEPS_A_PAGE}.chosen")).to_be_in_viewport(timeout=PATIENCE)


def test_neither_page_is_wider_than_a_phone(page, address):
    page.set_viewport_size({"width": 390, "height": 800})
    open_dag(page, f"{address}/steps?id=long")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.goto(f"{address}/waste")
    page.get_by_text("Waste by session").wait_for(timeout=PATIENCE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
