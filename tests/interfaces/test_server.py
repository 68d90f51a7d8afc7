import io

import polars as pl
import pytest
from helpers import quick
from starlette.testclient import TestClient

from rxlens.web import build_app

ADDRESS = "http://127.0.0.1:8765"


def client_of(folder):
    return TestClient(build_app(folder, 8765, "secret"), base_url=ADDRESS)


@pytest.fixture
def client(plan_folder):
    opened = client_of(plan_folder)
    assert opened.get("/?token=secret").status_code == 200
    return opened


@pytest.mark.parametrize("path", ["/", "/?token=guess", "/leads.csv", "/prescribers/0", "/static/leads.js"])
def test_nothing_is_served_without_the_token(plan_folder, path):
    assert client_of(plan_folder).get(path).status_code == 403


@pytest.mark.parametrize("headers", [{"Host": "other.invalid:8765"}, {"Origin": "http://other.invalid"}])
def test_another_host_or_origin_is_refused_even_with_the_token(client, headers):
    assert client.get("/?token=secret", headers=headers).status_code == 403


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/leads?top=lots", 400),
        ("/leads?weight.luck=1", 400),
        ("/leads?time_weight.2021=0", 400),
        ("/leads?page=-1&search=(&specialty=none", 200),
        ("/leads?rank_by=rectangle&tail.opioid_score=above&side.opioid_score=90", 200),
        ("/leads?rank_by=joint&x=gini_cost&y=gini_cost&frontier_weight=1", 200),
        ("/prescribers/0?period=1999", 200),
        ("/prescribers/99999", 404),
        ("/groups/11", 404),
    ],
)
def test_odd_addresses_get_a_plain_answer(client, path, status):
    assert client.get(path).status_code == status


def test_the_controls_give_what_the_same_settings_would(client, plan):
    served = client.get("/leads.csv?top=10&weight.price=0&time_weight.2022=1&time_weight.2023=2")
    settings = {"top": 10, "weight": {"price": 0}, "time_weight": {"2022": 1, "2023": 2}}
    run = quick(plan.totals, plan.prescribers, groups=10, **settings).leads.filter("is_lead").collect()
    columns = ["prescriber_id", "rank", "reason"]
    assert pl.read_csv(io.BytesIO(served.content)).select(columns).rows() == run.select(columns).rows()


def test_a_result_replaced_while_it_is_served_is_opened_anew(plan_result, one_year, tmp_path):
    plan_result.save(tmp_path / "out")
    client = client_of(tmp_path / "out")
    assert "Time weights" in client.get("/?token=secret").text
    quick(one_year, out=tmp_path / "out")
    assert "Time weights" not in client.get("/").text
