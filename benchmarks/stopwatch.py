"""Timing in Chromium, in milliseconds: from a click or key to the frame with its result."""

import statistics
from collections.abc import Callable

from playwright.sync_api import Browser, Page

STOPWATCH = """for (const type of ["pointerdown", "keydown"])
    addEventListener(type, () => { window.began = performance.now() }, true)"""
DRAWN = """selector => document.querySelector(selector)
    && document.querySelector('[data-test-script-state="notRunning"]')
    && performance.now() - window.began"""

Try = Callable[[], float]


def follow(page: Page, address: str, selector: str) -> float:
    """Clicks a link that is put on the page, as a search's result would be there."""
    page.wait_for_function("Object.hasOwn(history, 'pushState')")  # Our script is there.
    page.evaluate(
        """href => {
            const link = Object.assign(document.createElement("a"), { href, className: "sg-link" })
            document.body.append(link)
            window.began = performance.now()
            link.click()
            link.remove()
        }""",
        address,
    )
    return drawn(page, selector)


def click(page: Page, target: str, selector: str) -> float:
    page.locator(target).first.click()
    return drawn(page, selector)


def drawn(page: Page, selector: str) -> float:
    return float(page.wait_for_function(DRAWN, arg=selector).json_value())


def new_tab(browser: Browser, url: str, selector: str) -> Page:
    page = browser.new_page(viewport={"width": 1366, "height": 700})
    page.set_default_timeout(120_000)
    page.add_init_script(STOPWATCH)
    page.goto(url)
    page.wait_for_selector(selector)
    return page


def medians(contestants: list[Try], tries: int) -> list[float]:
    _, *turns = [[one() for one in contestants] for _ in range(tries + 1)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]
