"""Steps on the page to identify with, served or offline."""

import polars as pl
from playwright.sync_api import expect

HELD = "section.sample"
"""The card of an observation that has no answer yet."""
SLOW = {"timeout": 120_000}


def submit(page, files, sample="", together=False):
    page.set_input_files("#files", files)
    if together:
        page.check("#together")
    page.fill("#sample", sample)
    page.click("#identify")


def ids(page):
    return page.locator("article .id b")


def wait_until_ready(page):
    expect(page.locator("#status")).to_contain_text("with or without a signal", **SLOW)


def downloaded(page, count):
    """The table of records, once there are so many."""
    expect(ids(page)).to_have_count(count, **SLOW)
    with page.expect_download() as download:
        page.click("#download")
    return pl.read_csv(download.value.path())
