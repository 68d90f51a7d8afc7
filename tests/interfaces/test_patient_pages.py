"""The reports on claims and the patients' timelines, in Chromium."""

import polars as pl
import pytest
from fills import claims, monthly
from helpers import MARKUP, served
from playwright.sync_api import expect

import rxlens


@pytest.fixture(scope="module")
def url(episodes_folder):
    with served(episodes_folder) as link:
        yield link


def test_a_patient_is_found_and_drawn_and_no_address_holds_their_id(page, url, episodes_folder):
    result = rxlens.open_result(episodes_folder)
    patient = result.patients.filter(pl.col("switches") > 0).last().collect().row(0, named=True)
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.goto(url)
    page.fill("[name=patient_id]", f" {patient['patient_id'].lower()} ")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(f"Patient {patient['patient_id']}")
    expect(page.locator(".timeline .point")).to_have_count(
        patient["fills"] + patient["treatments"] + patient["episodes"]
    )
    expect(page.locator(".confidential")).to_contain_text("individual patients")
    own = result.fills.filter(patient_id=patient["patient_id"]).collect()["claim_id"]
    shown = page.locator("details:last-child tbody td:last-child").all_text_contents()
    assert sorted(shown) == sorted(own)
    assert not any(patient["patient_id"].lower() in address.lower() for address in addresses)


def test_the_list_sorts_and_turns_pages(page, url, episodes_folder):
    fills = rxlens.open_result(episodes_folder).patients.collect()["fills"].sort(descending=True)
    page.goto(url)
    page.click("th >> text=Fills")
    page.click("text=Next")
    assert page.locator("#patients td:nth-child(3)").all_inner_texts() == [f"{n:,}" for n in fills[25:50]]


def test_the_report_draws_its_sankey_diagrams(page, episodes_folder):
    page.goto((episodes_folder / "report.html").as_uri())
    page.evaluate("figuresDrawn.then(() => null)")
    assert page.locator("#paths_1 .sankey-link").count() > 3
    assert page.locator("#regimens_1 .point").count() > 3


def test_the_adherence_report_is_drawn_and_served(page, claims_folder, tmp_path):
    rxlens.adherence(claims_folder, preset="star", out=tmp_path / "star")
    with served(tmp_path / "star") as link:
        for address in ((tmp_path / "star" / "report.html").as_uri(), link):
            page.goto(address)
            expect(page.locator("td:text-is('statins')")).to_be_visible()
            expect(page.locator("#trend .point").first).to_be_visible()


def test_markup_in_names_stays_text(page, tmp_path):
    rows = claims(*[monthly(MARKUP, 0) + monthly("B", 30)] * 12, drug_class=MARKUP)
    rows = rows.with_columns(patient_id=MARKUP + pl.col("patient_id"), claim_id=MARKUP + pl.col("claim_id"))
    rxlens.episodes(rows, out=tmp_path / "e")
    with served(tmp_path / "e") as link:
        page.goto(link)
        for step in ("#patients td a", "nav >> text=Report"):
            page.click(step)
            expect(page.locator(".point").first).to_be_visible()
            assert "<img src=x" in page.inner_text("main")
            assert page.locator("main img, main a[href^='https']").count() == 0
