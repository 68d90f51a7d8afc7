"""One navigation over a whole run, the joined pages and the case file, in a real browser."""

import re

import polars as pl
import pytest
from helpers import MARKUP, served
from playwright.sync_api import expect

import rxlens
from rxlens import InputError


@pytest.fixture(scope="module")
def folder(everything, tmp_path_factory):
    """Every prescriber's id and specialty, one drug and one variable hold markup."""
    plan, prices = everything
    tables = {path.stem: pl.read_csv(path, infer_schema=False) for path in plan.glob("*.csv")}
    for name in ("claims", "prescribers"):
        tables[name] = tables[name].with_columns(pl.col("prescriber_id", "specialty") + MARKUP)
    tables["claims"] = tables["claims"].with_columns(pl.col("drug").replace("Amoxicillin", MARKUP))
    tables["measurements"] = tables["measurements"].with_columns(pl.col("variable").replace("BMI", MARKUP))
    out = tmp_path_factory.mktemp("pages") / "run"
    rxlens.run(*tables.values(), prices, out=out, prescribers={"groups": 6, "reruns": 0})
    return out


@pytest.fixture(scope="module")
def link(folder):
    with served(folder) as started:
        yield started


@pytest.fixture(scope="module")
def result(folder):
    return rxlens.open_result(folder)


def assert_sound(page):
    page.wait_for_load_state()
    for plot in page.locator(".plot:visible").all():
        expect(plot.locator(".main-svg").first).to_be_attached()
    assert page.locator("img, svg a, a[href*=invalid]").count() == 0
    assert not re.search(r"M000\d{5}", page.url)


def test_the_report_opens_with_the_answers_and_draws_a_chapter_when_it_is_opened(page, folder):
    page.goto((folder / "report.html").as_uri())
    expect(page.locator("#answers tbody tr")).to_have_count(7)
    expect(page.locator("#first")).to_contain_text("<img src=x")
    expect(page.locator(".chapter .main-svg")).to_have_count(0)
    page.click("text=Did they have their drugs at hand?")
    expect(page.locator("#adherence .main-svg").first).to_be_visible()
    assert_sound(page)


def test_every_place_is_reached_and_its_own_links_stay_within_it(page, link):
    page.goto(link)
    places = page.locator("nav a").all_inner_texts()
    assert len(places) == 11
    for place in places:
        page.click(f"nav:not(.within) >> text='{place}'")
        expect(page.locator("nav [aria-current]")).to_have_text(place)
        assert_sound(page)
        addresses = page.eval_on_selector_all("a[href]", "links => links.map(a => a.href)")
        kinds = {re.sub(r"\d+|\?.*", "", address): address for address in addresses}
        assert [address for address in kinds.values() if not page.request.get(address).ok] == []


def test_the_leads_controls_work_under_their_place(page, link):
    page.goto(link)
    page.click("nav >> text=Leads")
    assert_sound(page)
    page.locator("[name=top]").fill("1")
    expect(page).to_have_url(re.compile(r"/leads/\?.*top=1"))
    page.locator("#leads td a").first.click()
    expect(page.locator("#flags h2")).to_be_visible()


def test_from_a_prescriber_to_a_patient_and_a_flag(page, link, result):
    screen = result.analyses["screen"]
    who = result.prescriber_findings.filter(
        pl.col("opioid_flagged_patients") > 0, pl.col("flagged_prescriptions") > 0
    )
    who = who.collect()["prescriber_id"][0]
    page.goto(link)
    page.goto(link.partition("?")[0] + "prescribers?view=All&search=" + who.removesuffix(MARKUP))
    page.click("#rows td a")
    expect(page.locator("h1")).to_have_text(who)
    expect(page.locator("#frontiers")).to_contain_text("joint frontier")
    own = screen.prescriptions.filter(prescriber_id=who).collect()
    listed = own.filter(pl.col("flagged") | pl.col("listed_pair").is_not_null())
    assert sorted(page.locator("#flags td:nth-child(2)").all_inner_texts()) == sorted(listed["patient_id"])
    at_risk = screen.patient_measures.filter(
        "flagged", pl.col("patient_id").is_in(own["patient_id"].implode())
    )
    shown = page.locator("#opioids tr", has_text="Flagged for").locator("td a").all_inner_texts()
    assert sorted(shown) == sorted(at_risk.collect()["patient_id"])
    assert_sound(page)

    page.locator("#flags td:nth-child(2) a").first.click()
    expect(page.locator("#flag_dates .point").first).to_be_visible()
    patient = page.locator("h1").inner_text().removeprefix("Patient ")
    measured = result.measurements.filter(patient_id=patient).collect()
    expect(page.locator("#measurements .point")).to_have_count(len(measured))
    days = page.eval_on_selector_all(".plot", "plots => plots.map(plot => String(plot.layout.xaxis.range))")
    assert len(set(days)) == 1 <= page.locator(".timeline").count()
    assert_sound(page)
    page.locator("#flags td a").first.click()
    expect(page.locator(".facts")).to_contain_text(patient)


def test_a_drugs_page_leads_to_its_rules_and_its_rates(page, link):
    page.goto(link)
    for drug, section, heading in (("metformin", "rules", "HbA1c"), ("olanzapine", "rates", "J2358")):
        page.click("nav >> text=Drugs")
        page.fill("[name=search]", drug)
        page.click("#filters button")
        page.click(f"#rows >> text='{drug}'")
        expect(page.locator("#use .point").first).to_be_visible()
        page.locator(f"#{section} a", has_text=heading).first.click()
        expect(page.locator("h1")).to_contain_text(heading)


def test_the_case_file_stands_alone_and_names_one_prescriber(page, link, cli, folder, result, tmp_path):
    who = result.prescriber_findings.collect()["prescriber_id"][0]
    page.goto(link)
    page.locator("#first a").first.click()
    with page.expect_download() as download:
        page.click("#case")
    case = tmp_path / "case.html"
    assert cli("case", folder, who, "--to", case).exit_code == 0
    assert download.value.path().read_text() == case.read_text()
    assert set(re.findall(r"SIM\d{7}", case.read_text())) == {who.removesuffix(MARKUP)}
    assert case.stat().st_mode & 0o077 == 0
    page.goto(case.as_uri())
    expect(page.locator("header")).to_contain_text("Confidential")
    assert_sound(page)
    assert page.locator("main a[href]").count() == 0
    assert len(page.pdf()) > 20_000


@pytest.mark.parametrize("analysis", ["prescribers", "screen"])
def test_one_analysis_gives_a_case_file_too(analysis, folder, result, tmp_path):
    who = result.prescriber_findings.collect()["prescriber_id"][0]
    text = rxlens.export_case(folder / analysis, who, tmp_path / "case.html").read_text()
    assert ("<h2>Reasons" in text) == (analysis == "prescribers")
    assert ("<h2>Flagged prescriptions" in text) == (analysis == "screen")
    for arguments, message in (
        ((who, tmp_path / "case.html"), "exists already"),
        (("x", "b.html"), "No prescriber"),
    ):
        with pytest.raises(InputError, match=message):
            rxlens.export_case(folder / analysis, *arguments)
