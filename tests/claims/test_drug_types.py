import polars as pl
import pytest
from helpers import load

from rxlens.claims.drug_types import drug_types


def types_of(drug, brand=None, code=None, tables=(), ingredients=None, treatment=False):
    products = pl.DataFrame(
        [(drug, brand, code)], dict.fromkeys(["drug", "brand", "bnf_code"], str), orient="row"
    )
    flags, _ = drug_types(products, tables, ingredients or {}, count_addiction_treatment=treatment)
    return {name for name, flag in flags.row(0, named=True).items() if flag}


@pytest.mark.parametrize(
    ("drug", "brand", "expected"),
    [
        ("OXYCODONE HCL", "OXYCODONE HCL", {"opioid"}),
        ("Oxycodone Hcl", "Oxycontin", {"opioid", "long_acting_opioid"}),
        ("acetaminophen with codeine", None, {"opioid"}),
        ("Morphine Sulfate", "Morphine Sulfate Er", {"opioid", "long_acting_opioid"}),
        ("Apomorphine Hcl", None, set()),
        ("Tiotropium Bromide", None, set()),
        ("Promethazine Hcl/Codeine", None, set()),
        ("Metformin Hcl", "Metformin Hcl Er", set()),
        ("Buprenorphine", "Butrans", {"opioid", "long_acting_opioid"}),
        ("Buprenorphine Hcl", "Belbuca", {"opioid", "long_acting_opioid"}),
        ("Buprenorphine Hcl", "Buprenorphine Hcl", set()),
        ("BUPRENORPHINE HCL/NALOXONE HCL", "SUBOXONE", set()),
        ("Buprenorphine", "Sublocade", set()),
        ("Amoxicillin/Potassium Clav", None, {"antibiotic"}),
        ("Silver Sulfadiazine", None, set()),
        ("Olanzapine/Fluoxetine Hcl", None, {"antipsychotic"}),
    ],
)
def test_built_in_types(drug, brand, expected):
    assert types_of(drug, brand) == expected


def test_a_bnf_code_tells_methadone_for_pain_from_methadone_for_addiction():
    assert "opioid" in types_of("Methadone HCl", code="0407020M0")
    assert "opioid" not in types_of("Methadone HCl", code="0410030C0")
    assert "opioid" in types_of("Methadone HCl", code="0410030C0", treatment=True)


@pytest.mark.parametrize("category", ["Opioid", "Antibiotic", "Antipsychotic"])
def test_the_built_in_list_against_cms(shared, category):
    listed = pl.read_csv(shared / "partd" / "drug_categories_2014.csv").drop_nulls("generic_name")
    products = listed.select(drug="generic_name", brand="drug_name", bnf_code=pl.lit(None, pl.String))
    ours = drug_types(products, [], {}, count_addiction_treatment=True)[0][category.lower()]
    theirs = set(listed.filter(category=category)["generic_name"])
    assert set(products.filter(ours)["drug"]) == theirs


def test_cms_flags_win_where_given_but_addiction_treatment_stays_out(tmp_path):
    (tmp_path / "geography.csv").write_text(
        "Prscrbr_Geo_Lvl,Brnd_Name,Gnrc_Name,Tot_Clms,Opioid_Drug_Flag,Opioid_LA_Drug_Flag\n"
        "National,Novelin,Novel Drug,900,Y,N\n"
        "National,Ultram,Tramadol Hcl,900,N,N\n"
        "National,Buprenorphine Hcl,Buprenorphine Hcl,900,Y,N\n"
    )
    drugs = ["NOVEL DRUG", "TRAMADOL HCL", "BUPRENORPHINE HCL", "MORPHINE SULFATE"]
    totals, _ = load(pl.DataFrame({"prescriber_id": "1", "drug": drugs, "claims": 20}), tmp_path)
    assert totals.products.filter(totals.types["opioid"])["drug"].to_list() == [
        "MORPHINE SULFATE",
        "NOVEL DRUG",
    ]


def test_the_users_own_types():
    listed = pl.DataFrame({"drug": ["Alprazolam"], "drug_type": ["Watch list"]})
    found = types_of("ALPRAZOLAM", tables=[listed], ingredients={"benzodiazepine": "Lorazepam, alprazolam"})
    assert found == {"watch_list", "benzodiazepine"}
