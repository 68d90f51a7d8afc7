"""The report and the served pages, in Chromium."""

import polars as pl
import pytest
from helpers import MARKUP, quick, served
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def url(plan_folder):
    with served(plan_folder) as link:
        yield link


def listed(page):
    page.wait_for_selector("#results:not([aria-busy])")
    return page.locator("#leads tbody a").all_inner_texts()


def assert_drawn(page):
    expect(page.locator("figure .js-plotly-plot")).to_have_count(page.locator("figure").count())
    assert page.locator("figure").count() > 0


def test_the_report_has_the_leads_first_and_every_figure_of_the_paper(page, plan_folder, plan_result):
    page.goto((plan_folder / "report.html").as_uri())
    assert_drawn(page)
    titles = " ".join(page.locator("h2, figcaption").all_inner_texts())
    figures = ["1", "2a", "2b", "3a", "3b", "4a", "4b", "4c", "5", "6a", "6c", "7a", "7c", "8", "A1a", "A1c"]
    assert titles.startswith("Leads")
    assert [name for name in figures if f"Figure {name}." not in titles] == []
    assert "Table 1." in titles
    expect(page.locator("tbody tr").first).to_contain_text(plan_result.leads.collect()["prescriber_id"][0])
    assert (
        page.locator(".modebar-btn[data-title*='cloud' i], .modebar-btn[data-title*='share' i]").count() == 0
    )


def test_thresholds_weights_and_time_weights_change_the_leads(page, url, plan_result):
    page.goto(url)
    first = listed(page)
    assert "token" not in page.url
    assert first == plan_result.leads.filter("is_lead").collect()["prescriber_id"].to_list()
    page.locator("[name=top]").fill("2")
    fewer = listed(page)
    assert fewer == first[: len(fewer)] != first
    page.locator("[name='weight.price']").fill("0")
    reweighted = listed(page)
    assert reweighted != fewer
    expect(page.locator("#leads")).not_to_contain_text("High prices")
    for year in (2022, 2023):
        page.locator(f"[name='time_weight.{year}']").fill("0")
    early = listed(page)
    assert early != reweighted
    page.reload()
    assert listed(page) == early


@pytest.mark.parametrize("ranking", ["joint", "linear", "rectangle", "index"])
def test_each_published_ranking_can_be_chosen(page, url, ranking):
    page.goto(url)
    by_evidence = listed(page)
    page.select_option("[name=rank_by]", ranking)
    assert listed(page) not in ([], by_evidence)
    assert_drawn(page)


def test_a_specialtys_list_is_exported_as_shown(page, url):
    page.goto(url)
    page.select_option("[name=specialty]", "Internal Medicine")
    shown = listed(page)
    with page.expect_download() as download:
        page.click("#export")
    exported = pl.read_csv(download.value.path())
    assert exported["prescriber_id"].to_list() == shown
    assert set(exported["specialty"]) == {"Internal Medicine"}


def test_a_point_is_followed_across_the_plots_to_its_page_and_on_to_a_group(page, url):
    page.goto(url)
    box = page.locator("#frontier_a .trace").nth(1).locator(".point").first.bounding_box()
    page.mouse.move(box["x"] + 2, box["y"] + 2)
    page.wait_for_selector(".hovertext")
    page.mouse.click(box["x"] + 2, box["y"] + 2)
    expect(page.locator("#results .shapelayer path")).to_have_count(4)
    who = page.locator("#card strong").inner_text().strip()
    page.click("#card a")
    expect(page.locator("h1")).to_have_text(who)
    expect(page.locator("#curves .legendtext")).to_contain_text(["2021", "2022", "2023"])
    page.click("#drugs_against_peers .tabs >> text=2022")
    expect(page.locator("#drugs_against_peers h2")).to_have_text("Drugs against peers in 2022")
    assert_drawn(page)
    page.locator("#groups a").first.click()
    expect(page.locator("#top_drugs .xtick")).to_have_text(["2021", "2022", "2023"])


def test_markup_in_names_stays_text_everywhere(page, one_year, tmp_path):
    marked = one_year.with_columns(
        pl.concat_str(pl.lit(MARKUP), column).alias(column)
        for column in ("prescriber_id", "drug", "specialty")
    )
    quick(marked, out=tmp_path / "out")
    with served(tmp_path / "out") as link:
        home = link.partition("/?")[0]
        pages = [
            (tmp_path / "out" / "report.html").as_uri(),
            link,
            f"{home}/prescribers/3",
            f"{home}/groups",
            f"{home}/groups/1",
        ]
        for address in pages:
            page.goto(address)
            assert_drawn(page)
            expect(page.locator("body")).to_contain_text("<img src=x")
            assert page.locator("img, svg a, a[href*=invalid]").count() == 0
