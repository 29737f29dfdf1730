import pytest
from playwright.sync_api import expect

from heal_observe.health import Health, write_health
from heal_observe.stats.sessions import EVENTS_A_PAGE
from heal_observe.store import Store
from support.dashboards import MARKUP, cells, go, running_dashboard
from support.histories import Turn, a_team, heal_run
from support.projects import AREA, area_returns

PAGES = ("Overview", "Review", "Agents", "Sessions", "Health")


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    home, long = tmp_path_factory.mktemp("home"), Turn("qoder", "long", days_ago=1)
    for number in range(EVENTS_A_PAGE // 2 + 1):
        long.tool(f"tool-{number}")
    Store(home).append([*a_team(), *long.events])
    write_health(home, Health("collector", "codex", 12, unknown_records=3, cpu_seconds=0.25, peak_bytes=50 << 20))
    write_health(home, Health("sink", "otlp", 7, error="The collector cannot be reached", pending=5))
    with running_dashboard(home) as address:
        yield address


def test_empty_pages_say_what_to_do_and_logged_markup_stays_text(page, tmp_path):
    with running_dashboard(tmp_path) as address:
        page.goto(address)
        hints = ("No repairs yet", "Nothing to review", "No events yet", "No sessions yet", "No collector has run")
        for name, hint in zip(PAGES, hints, strict=True):
            go(page, name)
            expect(page.get_by_text(hint)).to_be_visible()

        told = {"reason": MARKUP, "error_kind": MARKUP, "findings": [MARKUP], "files": [MARKUP]}
        report = f"{MARKUP}\n\n![picture](/picture) [link](/link)"
        run = heal_run(MARKUP, "degraded", [MARKUP], MARKUP, MARKUP, message=report, **told)
        other = Turn(MARKUP, MARKUP).prompt(MARKUP).step(1, 1, model=MARKUP).tool(MARKUP, MARKUP, result=MARKUP)
        Store(tmp_path).append([*run, *other.events])
        write_health(tmp_path, Health("sink", MARKUP, error=MARKUP))
        for name in (*PAGES, "Review", "Report", "Trace"):
            go(page, name)
            expect(page.locator("main")).to_contain_text(MARKUP)
            expect(page.locator("#logged, main img, a[href='/link']")).to_have_count(0)


def test_the_overview_charts_heals_record_for_the_chosen_period(page, team):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(team)
    expect(page.locator(".figure").first).to_contain_text("3 of 5 healed")
    assert cells(page, "acme/shop") == ["3", "67%", "1.5", "3,000", "$0.030"]
    assert cells(page, "root-cause") == ["2", "1", "2", "1", "50%"]
    expect(page.get_by_role("img", name="Success rate over time").locator("circle")).to_have_count(3)
    first, second = (bar.bounding_box() for bar in page.get_by_label("runs by iterations").locator("rect").all())
    assert first["height"] == pytest.approx(2 * second["height"], abs=1)
    go(page, "7 d")
    expect(page.locator(".figure").first).to_contain_text("2 of 4 healed")
    assert all(url.startswith(team) for url in asked)


def test_a_reviewer_reads_a_report_from_elsewhere_and_takes_it_off_the_queue(page, team):
    page.goto(team)
    page.get_by_role("link", name="2 to review").click()
    page.get_by_role("link", name="test_r3").click()
    expect(page.get_by_role("heading", name="What to do next")).to_be_visible()
    page.get_by_role("button", name="Mark reviewed").click()
    expect(page.get_by_role("rowheader")).to_contain_text(["test_r5"])
    expect(page.get_by_text("1 to review")).to_be_visible()
    go(page, "Reviewed")
    page.get_by_role("button", name="Reopen").click()
    expect(page.get_by_text("2 to review")).to_be_visible()
    page.get_by_role("link", name="test_r5").click()
    expect(page.get_by_text("its events do not hold the full report")).to_be_visible()


def test_an_agent_leads_to_its_sessions_and_each_event(page, team):
    page.goto(f"{team}/agents")
    assert cells(page, "codex") == ["1", "4,100", "100", "75%", "\N{EN DASH}", "3", "4", "1.3", "33%", "50%"]
    go(page, "codex")
    go(page, "Mend the build")
    expect(page.get_by_role("heading", level=2)).to_have_text(["Turn 1", "Turn 2", "Turn 3"])
    first_turn = ["other", "llm.request", "llm.response", *["tool.call", "tool.result"] * 2]
    expect(page.locator(".timeline").first.locator(".event")).to_have_text(first_turn)
    failed = page.locator("details.failed").first
    expect(failed.get_by_text("error.type: exit")).to_be_hidden()
    failed.click()
    expect(failed.get_by_text("error.type: exit")).to_be_visible()


def test_a_long_session_is_found_and_read_to_its_end(page, team):
    page.goto(f"{team}/sessions")
    page.get_by_role("searchbox").fill("lon")
    page.keyboard.press("Enter")
    expect(page.get_by_role("rowheader")).to_have_text(["long"])
    go(page, "long")
    go(page, "Next")
    expect(page.locator("summary b")).to_have_text([f"tool-{EVENTS_A_PAGE // 2}"] * 2)


def test_health_shows_a_collectors_own_load_and_a_failing_sink(page, team):
    page.goto(f"{team}/health")
    assert cells(page, "codex")[:5] == ["ok", "12", "3", "250 ms", "50 MiB"]
    assert cells(page, "otlp")[:3] == ["failing The collector cannot be reached", "7", "5"]


def test_no_page_is_wider_than_a_phone(page, team):
    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("/", "/reviews", "/report?id=r3", "/agents", "/sessions", "/session?id=c1", "/health"):
        page.goto(team + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path


def test_a_real_run_that_degrades_opens_with_its_report_and_trace(page, project):
    project.write(AREA).git("remote", "add", "origin", "https://ci:hunter2@git.invalid/acme/shapes.git")
    answer = project.run([area_returns("width - height")], "--max-iterations", 1)
    ending = answer.events[-1]
    assert (ending["git.repo"], ending["heal.message"]) == ("acme/shapes", answer.report)
    page.goto(f"file://{project.heal('show', '--html').stdout.strip()}")
    page.locator(".dag-rows a", has_text="rolled back").click()
    expect(page.get_by_label("Details").get_by_role("heading")).to_contain_text(["Check the candidate patch"])
    with running_dashboard(project.home) as address:
        page.goto(address)
        assert cells(page, "AssertionError")[:2] == ["1", "0%"]
        assert cells(page, "area.py acme/shapes") == ["1", "1", "100%"]
        go(page, "Review")
        go(page, "Report")
        expect(page.frame_locator("iframe").get_by_role("heading", name="Likeliest root cause")).to_be_visible()
        expect(page.frame_locator("iframe").locator(".dag")).to_have_count(0)
        page.locator(".dag.live .dag-rows a", has_text="rolled back").click(timeout=60_000)
        expect(page.get_by_label("Details")).to_contain_text("Undoes", use_inner_text=True)
        go(page, "Trace")
        page.locator("details", has=page.locator(".spans")).first.click()
        expect(page.get_by_text("area(width=3, height=4) → 7").first).to_be_visible()
