"""The pages in Chromium."""

import pytest

from tests.support.films import ANN, BETH, film, pixels
from tests.support.pages import PASSWORD, with_pages
from tests.support.viewer import browser_page

MARKUP = '"><img src=x>{{7*7}}'


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page.context.browser


@pytest.fixture
def page(browser):
    """It must give no error, and so break no rule of the Content-Security-Policy."""
    with browser.new_context(viewport={"width": 1366, "height": 680}) as context:
        opened, errors = context.new_page(), []
        opened.set_default_timeout(120_000)
        opened.on("console", lambda message: "401" in message.text or errors.append(message.text))
        opened.on("pageerror", errors.append)
        yield opened
    assert errors == []


def press(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def log_in(page, address):
    page.goto(address)
    page.get_by_label("Name").fill("ann")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Enter")


def test_a_reviewer_looks_at_an_alert_and_confirms_it_from_the_keyboard(site, page):
    with_pages(site, "ann").forward(
        film(pixels(ANN[3])[:, ::-1], "OTHER"),
        *(film(ANN[0], "ANN"), film(ANN[1], "ANN", on=5), film(BETH[0], "BETH"), film(BETH[1], "ANN", on=9)),
    )
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    log_in(page, site.config.web.address)
    page.keyboard.press("j")
    press(page, "Enter")
    assert page.locator("h1").inner_text().startswith("Wrong patient open Alert 2")
    assert "It matches BETH" in page.locator("aside").inner_text()
    places = [each.bounding_box() for each in page.locator(".picture:visible").all()]
    assert (len(places), len({round(place["y"]) for place in places})) == (3, 1)
    assert min(min(place["width"], place["height"]) for place in places) > 340
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")

    page.keyboard.press("p")
    assert "1 Jan 2024" in page.locator(".priors").inner_text()
    page.locator(".own .picture").drag_to(page.locator(".priors .picture:visible"))
    assert "contrast(1)" not in page.locator(".own image").evaluate("(image) => getComputedStyle(image).filter")
    for key in ("e", "ArrowRight"):
        page.keyboard.press(key)
    assert "Likely true patient" in page.locator(".enlarged").inner_text()

    # What a slip, or a barcode reader, might type.
    page.keyboard.type("d\n\ncc 12\n")
    page.keyboard.press("Escape")
    page.keyboard.press("Control+Enter")
    page.keyboard.type("cThe clavicles differ.")
    assert len(site.json("alerts", "list")) == 2
    press(page, "Control+Enter")
    assert page.get_by_role("status").inner_text() == "Alert 2 is confirmed."
    assert page.locator("h1").inner_text().startswith("Orientation open Alert 1")
    assert [(line["state"], line["reviewer"], line["note"]) for line in site.json("alerts", "list", "--all")] == [
        ("open", None, None),
        ("confirmed", "ann", "The clavicles differ."),
    ]
    assert all(url.startswith(site.config.web.address) for url in requested)


def test_dicom_text_stays_text_and_a_page_leaves_the_screen_with_its_login(site, page):
    hostile = {"PatientName": MARKUP, "StationName": MARKUP[:16], "AccessionNumber": MARKUP[:16]}
    with_pages(site, "ann").forward(film(ANN[0], MARKUP, **hostile), film(BETH[0], MARKUP, on=9, **hostile))
    address = site.config.web.address
    page.clock.install()
    log_in(page, address + "/alerts/1")
    page.keyboard.type(f"c</textarea>{MARKUP}")
    press(page, "Control+Enter")
    for path in (
        "/?state=confirmed",
        "/queue",
        "/rate",
        "/films/2",
        "/films/2/timeline",
        "/films/2/similar",
        "/alerts/1",
    ):
        page.goto(address + path)
        assert (MARKUP[:16] in page.locator("main").inner_text(), page.locator("img").count()) == (True, 0), path
    assert page.locator("q").inner_text() == f"</textarea>{MARKUP}"

    site.cli("reviewers", "remove", "ann")
    with page.expect_navigation():
        page.clock.fast_forward(10_000)
    assert (page.url, page.locator(".picture").count()) == (address + "/login?to=/alerts/1", 0)
