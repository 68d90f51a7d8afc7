"""Products through the user's table, the FDA's directory and OMOP's vocabulary."""

import polars as pl
import pytest

import rxlens
from rxlens.claims.ndc import billing_form


def resolved(*tables, **claimed):
    rows = pl.DataFrame(claimed).with_columns(
        patient_id=pl.lit("1"), fill_date=pl.lit("2021-01-01"), days_supply=30
    )
    drugs = rxlens.episodes(rows, *tables).drugs.collect()
    return drugs.select("ingredient", "unit_strength", "drug_class").rows()


@pytest.mark.parametrize(
    ("printed", "billed"),
    [
        ("1234-5678-90", "01234567890"),
        ("12345-678-90", "12345067890"),
        ("12345-6789-0", "12345678900"),
        ("1234567890", "1234567890"),
    ],
)
def test_only_dashes_show_which_segment_is_short(printed, billed):
    assert pl.select(billing_form(pl.lit(printed))).item() == billed


SERTRALINE = ("sertraline", 50, "antidepressants")


def test_ten_bare_digits_are_looked_up_and_never_guessed():
    table = pl.DataFrame({"ndc": ["12345-678-90", "1234-5678-90"], "drug": ["Zoloft 50 mg", "Warfarin"]})
    assert resolved(table.head(1), ndc=["1234567890"]) == [SERTRALINE]
    assert resolved(table, ndc=["1234567890"]) == [("NDC 1234567890", None, None)]
    assert resolved(table, ndc=["12345067890"]) == [SERTRALINE]


def test_zeros_that_a_spreadsheet_dropped():
    assert resolved(
        pl.DataFrame({"ndc": ["00049490030"], "drug": ["Zoloft"], "strength": [50]}), ndc=[49490030]
    ) == [SERTRALINE]


def test_the_fdas_files(tmp_path):
    (tmp_path / "product.txt").write_text(
        "PRODUCTID\tPRODUCTNDC\tPROPRIETARYNAME\tNONPROPRIETARYNAME\tROUTENAME\tSUBSTANCENAME\tACTIVE_NUMERATOR_STRENGTH\tACTIVE_INGRED_UNIT\n"
        'a\t1111-2222\t"Calm\tsertraline\tORAL\tSERTRALINE HYDROCHLORIDE\t50\tmg/1\n'
        "b\t33333-444\tX\tHydrocodone and Acetaminophen\tORAL\tACETAMINOPHEN; HYDROCODONE "
        "BITARTRATE\t325; 5\tmg/1; mg/1\n"
        "c\t55555-666\tY\tLevothyroxine\tORAL\tLEVOTHYROXINE SODIUM\t50\tug/1\n"
        "d\t77777-888\tZ\tTimolol\tOPHTHALMIC\tTIMOLOL MALEATE\t5\tmg/mL\n"
    )
    (tmp_path / "package.txt").write_text(
        "PRODUCTID\tPRODUCTNDC\tNDCPACKAGECODE\na\t1111-2222\t1111-2222-30\n"
    )
    found = resolved(tmp_path, ndc=["1111222230", "33333044401", "55555-666-99", "77777088805"])
    assert [row[:2] for row in found] == [
        ("sertraline", 50),
        ("acetaminophen", 325),
        ("hydrocodone", 5),
        ("levothyroxine", 0.05),
        ("timolol", 5),
    ]
    assert found[-1][2] == "glaucoma drugs"


def test_the_class_comes_from_the_claims_then_the_table_then_the_reference():
    table = pl.DataFrame(
        {
            "drug": ["SERTRALINE", "trazodone", "foozapine"],
            "drug_class": ["SSRIs", "Sleep", None],
            "atc": [None, None, "n06ab99"],
        }
    )
    found = resolved(
        table,
        drug=["sertraline", "sertraline 50 mg", "trazodone", "foozapine", "bupropion"],
        drug_class=["Mine", None, None, None, None],
    )
    assert [(drug, drug_class) for drug, _, drug_class in found] == [
        ("bupropion", "antidepressants"), ("foozapine", "antidepressants"),
        ("sertraline", "Mine"), ("sertraline", "Mine"), ("trazodone", "Sleep"),
    ]  # fmt: skip


def test_a_tables_ingredient_joins_the_claims_strength():
    table = pl.DataFrame({"drug": ["Happytabs 50 mg"], "ingredient": ["sertraline"]})
    assert resolved(table, drug=["HAPPYTABS 50 MG"]) == [SERTRALINE]


def test_omops_ingredients_serve_where_a_name_does_not():
    concepts = pl.DataFrame(
        {
            "concept_id": [1, 2],
            "concept_name": ["Happy Pack", "Sertraline"],
            "vocabulary_id": "RxNorm",
            "concept_code": "0",
        }
    )
    strengths = pl.DataFrame({"drug_concept_id": [1], "ingredient_concept_id": [2], "amount_value": [50]})
    assert resolved(concepts, strengths, concept_id=[1]) == [SERTRALINE]


def test_days_per_package_stand_in_for_a_supply():
    rows = pl.DataFrame({"patient_id": ["1"], "fill_date": ["2021-01-01"], "drug": ["A"], "quantity": [2]})
    result = rxlens.episodes(rows, pl.DataFrame({"drug": ["A"], "days_per_package": [28]}))
    assert result.fills.collect()["days_supply"][0] == 56


def test_a_strength_in_a_label_or_with_a_unit_apart():
    assert resolved(generic_name=["sertraline"], label_name=["ZOLOFT 50 MG TAB"]) == [SERTRALINE]
    assert resolved(drug=["levothyroxine"], strength=[175], strength_unit=["MCG"])[0][1] == 0.175


def test_an_ndc_that_only_some_rows_name():
    assert resolved(ndc=["00049490030"] * 2, drug=["Zoloft 50 mg", None]) == [SERTRALINE] * 2
