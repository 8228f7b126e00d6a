import shutil

import pytest


@pytest.fixture
def page():
    """A page in headless Chromium. A request that would leave this machine fails the test."""
    from playwright.sync_api import sync_playwright

    outside = []

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("google-chrome"),
            args=["--disable-gpu", "--disable-quic", "--disable-background-networking"],
        )
        page = browser.new_page(viewport={"width": 1300, "height": 1000})
        page.set_default_timeout(90_000)
        page.route(lambda url: url.startswith("http") and "//127.0.0.1:" not in url, refuse)
        yield page
        browser.close()
    assert not outside
