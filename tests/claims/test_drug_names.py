import re
from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rxlens.claims.drug_types import drug_types
from rxlens.claims.drugs.ingredients import _uses, ingredients, products, word_lists, words
from rxlens.claims.drugs.names import Component, components


def read(name, strength=None):
    return {each.ingredient: each.strength for each in components(name, strength)}


def test_a_component_has_its_strength_class_and_code():
    assert components("Zoloft 50 mg") == (Component("sertraline", 50, "antidepressants", "N06AB06"),)
    assert components("Foozapine HCl 10 MG Tab") == (Component("foozapine", 10, None, None),)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        # Salts, forms, brands and truncations
        ("24 HR metoprolol succinate 100 MG Extended Release Oral Tablet [Toprol]", {"metoprolol": 100}),
        ("Levothyrox Sod_Tab 50mcg", {"levothyroxine": 0.05}),
        ("LOSARTAN POTASSIUM", {"losartan": None}),
        ("Atorvastatin Calcium 20mg", {"atorvastatin": 20}),
        ("naproxen sodium 220 MG", {"naproxen": 220}),
        ("Sod Valpr_Tab 500mg M/R", {"valproate": 500}),
        ("Potassium Chloride 10 MEQ Extended Release Oral Capsule", {"potassium chloride": 10}),
        ("Potassium iodide 65 mg", {"potassium iodide": 65}),
        ("apomorphine", {"apomorphine": None}),
        ("Escitalopram Oxalate", {"escitalopram": None}),
        ("INSULIN GLARGINE,HUM.REC.ANLOG", {"insulin glargine": None}),
        ("SYRINGE AND NEEDLE,INSULIN,1ML", {"needles": None}),
        ("Movicol_Pdr Sach 13.8g (Lem & Lim)", {"polyethylene glycol": 13800}),
        ("Vitamin B-12 1,000 mcg", {"cyanocobalamin": 1}),
        ("Vitamin B6", {"pyridoxine": None}),
        # Amounts for each dispensed unit
        ("Amoxicillin_Oral Susp 250mg/5ml", {"amoxicillin": 50}),
        ("0.4 ML Enoxaparin sodium 100 MG/ML Prefilled Syringe", {"enoxaparin": 100}),
        ("NDA020503 200 ACTUAT Albuterol 0.09 MG/ACTUAT Metered Dose Inhaler", {"albuterol": 0.09}),
        ("Lantus 100 unit/mL (3 mL) pen", {"insulin glargine": 100}),
        ("Betamethasone 0.0005 MG/MG Topical Ointment", {"betamethasone": 0.5}),
        ("Betamethasone 0.05% ointment 45 g", {"betamethasone": 0.5}),
        ("Hydrocortisone cream 30g", {"hydrocortisone": None}),
        ("72 HR Fentanyl 0.025 MG/HR Transdermal System", {"fentanyl": 0.025}),
        ("Fentanyl 25 mcg/hr patch", {"fentanyl": 0.025}),
        ("Clonidine Patch 0.3 mg/24 hr", {"clonidine": None}),
        ("Enoxaparin 1 mg/kg", {"enoxaparin": None}),
        ("Lisinopril10mg", {"lisinopril": 10}),
        ("Sertraline 50", {"sertraline": 50}),
        ("Sertraline 30 tablets", {"sertraline": None}),
        ("Levothyroxine 50", {"levothyroxine": None}),
        # Combinations
        ("Hydrocodone-Acetaminophen 5-325", {"acetaminophen": 325, "hydrocodone": 5}),
        ("ACETAMINOPHEN-HYDROCODONE 5-325 MG", {"acetaminophen": 325, "hydrocodone": 5}),
        ("Acetaminophen 325 MG / Hydrocodone 5 MG", {"acetaminophen": 325, "hydrocodone": 5}),
        ("Hydrocodone/APAP 7.5-325 mg/15 mL", {"acetaminophen": 325 / 15, "hydrocodone": 0.5}),
        ("Acetaminophen with codeine 30 mg", {"acetaminophen": None, "codeine": None}),
        ("Percocet 10/325", {"acetaminophen": 325, "oxycodone": 10}),
        ("Co-Codamol_Tab 30mg/500mg", {"acetaminophen": 500, "codeine": 30}),
        ("Advair Diskus 250-50 mcg/dose", {"fluticasone": 0.25, "salmeterol": 0.05}),
        ("Advair 250/50", {"fluticasone": None, "salmeterol": None}),
        ("Diovan HCT 160-12.5 mg", {"hydrochlorothiazide": 12.5, "valsartan": 160}),
        ("Norethindrone-Eth Estradiol 1-20 MG-MCG", {"ethinyl estradiol": 0.02, "norethindrone": 1}),
        ("AMOXICILLIN/POTASSIUM CLAV", {"amoxicillin": None, "clavulanate": None}),
        ("TRIAMTERENE/HYDROCHLOROTHIAZID", {"hydrochlorothiazide": None, "triamterene": None}),
        ("Calcium/Vitamin D3", {"calcium": None, "cholecalciferol": None}),
        ("NITROFURANTOIN MONOHYD/M-CRYST", {"nitrofurantoin": None}),
        ("Nitrofurantoin 25 MG / Nitrofurantoin, Monohydrate 75 MG", {"nitrofurantoin": 100}),
        # Unknown drugs
        ("FOOZAPINE 20mg", {"foozapine": 20}),
        ("Drug 1 - 10 mg tablets", {"drug 1": 10}),
        ("Foozapine-Barzepam 5-10 mg", {"barzepam": 10, "foozapine": 5}),
        ("Metformin 500 MG / Quuxal 5 MG", {"metformin": 500, "quuxal": 5}),
        ("Quuxal-metformin", {"metformin": None, "quuxal": None}),
        ("Foobrand (metformin and quuxal)", {"metformin": None, "quuxal": None}),
        ("Foogliptin Metformin", {"foogliptin": None, "metformin": None}),
        ("MEASLES;MUMPS VACCINE", {"measles mumps vaccine": None}),
    ],
)
def test_a_name_gives_its_ingredients_and_strengths(name, expected):
    assert read(name) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "strength", "expected"),
    [
        ("Fluoxetine 10 mg", "20", [20]),
        ("Fluoxetine 10 mg", "20 MG", [20]),
        ("Fluoxetine 10 mg", "n/a", [10]),
        ("Fluoxetine", "0", [None]),
        ("Fluoxetine", "-20", [None]),
        ("Fluoxetine", "10-20 mg", [None]),
        ("Fluoxetine", "20 mg/1", [20]),
        ("Fluoxetine", "5 mg/5 mL", [1]),
        ("Fluoxetine", "5 mg/0 mL", [None]),
        ("Lorazepam", "0,5 mg", [0.5]),
        ("Lorazepam", ".5 MG", [0.5]),
        ("Synthroid", "50MCG", [0.05]),
        ("Synthroid", "50 µg", [0.05]),
        ("Valacyclovir", "1 G", [1000]),
        ("Ergocalciferol", "50,000 UNIT", [50000]),
        ("Oxycodone-Acetaminophen", "10-325 MG", [325, 10]),
        ("Oxycodone-Acetaminophen", "10", [None, None]),
        ("Oxycodone and Acetaminophen", "325; 10", [325, 10]),
        ("Lisinopril and Hydrochlorothiazide", "20; 12.5", [12.5, 20]),
        ("Lisinopril and Hydrochlorothiazide", "12.5; 20", [12.5, 20]),
        ("Olanzapine and Fluoxetine", "25; 6", [None, None]),
    ],
)
def test_a_strength_column_wins_where_it_can_be_assigned(name, strength, expected):
    assert list(read(name, strength).values()) == expected


@pytest.mark.parametrize(
    ("name", "drug_class", "atc"),
    [
        ("Timolol 5 MG/ML Ophthalmic Solution", "glaucoma drugs", "S01ED01"),
        ("Timolol 10 MG Oral Tablet", "antihypertensives", "C07AA06"),
        ("Ciprofloxacin 500 mg", "antibiotics", "J01MA02"),
        ("Ciprofloxacin otic", "otic antibiotics", None),
        ("Ciprofloxacin 0.3%", "ophthalmic antibiotics", None),
        ("Erythromycin eye ointment", "ophthalmic antibiotics", None),
        ("Hydrocortisone 10 mg tablet", "corticosteroids", "H02AB09"),
        ("Hydrocortisone cream", "topical corticosteroids", None),
        ("Diclofenac gel", "topical NSAIDs", "M02AA15"),
        ("Ibuprofen liquid gel", "NSAIDs", "M01AE01"),
        ("Fluticasone nasal", "nasal corticosteroids", "R01AD08"),
        ("Fluticasone oral inhaler", "asthma and COPD drugs", "R03BA05"),
        ("Fluticasone cream", "topical corticosteroids", None),
        ("FLUTICASONE/SALMETEROL", "asthma and COPD drugs", "R03BA05"),
        ("Tacrolimus ointment", "topical immunosuppressants", "D11AH01"),
        ("Restasis", "dry eye drugs", "S01XA18"),
        ("Tobradex ointment", "ophthalmic corticosteroids", None),
        ("Fentanyl patch", "opioids", "N02AB03"),
        ("Testosterone topical gel", "androgens", "G03BA03"),
        ("Estradiol gel", "menopausal hormones", "G03CA03"),
        ("Vagifem tablet", "vaginal estrogens", "G03CA03"),
        ("Sumatriptan nasal spray", "acute migraine drugs", "N02CC01"),
        ("Butrans", "opioids", "N02AE01"),
        ("Buprenorphine/naloxone", "opioid dependence drugs", "N07BC01"),
        ("Promethazine with codeine", "cough and cold drugs", None),
    ],
)
def test_the_route_and_the_partners_decide_the_class(name, drug_class, atc):
    first = components(name)[0]
    assert (first.drug_class, first.atc) == (drug_class, atc)


def test_made_up_names_stay_distinct():
    names = ["Drug 1", "Drug 2", "Drug-3", "drug_4", "Drug 5 Tablets", "Drug 6 Tablets", "Drug A", "Drug E"]
    names += ["medA", "medB", "A", "B", "d00046", "d00047", "1", "2", "00093-1234-01", "Tablet", "10 mg", ""]
    found = [components(name) for name in names]
    assert all(len(each) == 1 and each[0].drug_class is None for each in found)
    assert len({each[0].ingredient for each in found}) == len(names)


PIECES = "metformin apap sodium insulin needle cream 5 0 ,5 .5 1,000 mg g ml hr % / - ; , ( ) [ ] _ and x ٣"
TEXT = st.text() | st.lists(st.sampled_from([*PIECES.split(), " ", " ", " "]), max_size=20).map("".join)


@given(TEXT, st.none() | TEXT)
def test_any_text_gives_sorted_named_components(name, strength):
    found = components(name, strength)
    names = [each.ingredient for each in found]
    assert names == sorted(set(names))
    assert min(map(len, names)) > 0
    assert all(each.strength is None or 0 < each.strength < float("inf") for each in found)


@pytest.mark.parametrize(
    "piece", ["1", "1-", "1,000", "5 mg/", "[", "(", "a", "a-", "insulin ", "apap 5 mg / "]
)
def test_very_long_text_is_read(piece):
    assert components(piece * 20_000, piece * 20_000)


def test_the_table_is_well_formed():
    assert len(ingredients()) > 600
    assert [name for name, count in Counter(name for name, _ in products()).items() if count > 1] == []
    for name, each in ingredients().items():
        assert name == name.lower().strip()
        assert each.drug_class.endswith("s")
        assert each.atc is None or re.fullmatch(r"[A-Z]\d\d[A-Z]{2}\d\d", each.atc)


def test_every_listed_name_reads_as_its_ingredients():
    assert [name for name, product in products() if set(read(name)) != set(product.ingredients)] == []


def test_the_rules_name_only_listed_drugs():
    lists = word_lists()
    named = {name for _, product in products() for name in product.ingredients}
    named |= {*_uses(), *words("not_milligrams", "patch_drugs", "summed_salts", "usual_strengths")}
    named |= {name for listed in lists["percent_routes"].values() for name in listed.split()}
    named |= {name for pairs in lists["pair_routes"].values() for pair in pairs for name in pair}
    assert named - {*ingredients(), *(each.drug_class for each in ingredients().values())} == set()


@pytest.mark.parametrize("flag", ["opioid", "antibiotic", "antipsychotic"])
def test_classes_agree_with_the_drug_types(flag):
    table = pl.DataFrame({"drug": list(ingredients())}).with_columns(
        brand=pl.lit(None, pl.String), bnf_code=pl.lit(None, pl.String)
    )
    types, _ = drug_types(table, [], {}, count_addiction_treatment=True)
    flagged = set(table.filter(types[flag])["drug"])
    assert {name for name, each in ingredients().items() if each.drug_class == f"{flag}s"} <= flagged
    assert all(ingredients()[name].drug_class.endswith(f"{flag}s") for name in flagged)


@pytest.mark.parametrize(
    ("file", "column", "weight", "floor"),
    [
        ("partd/PartD_Prescriber_PUF_NPI_Drug_16.csv", "generic_name", "total_claim_count", 0.99),
        ("partd/PartD_Prescriber_PUF_NPI_Drug_16.csv", "drug_name", "total_claim_count", 0.99),
        ("namcs/lines.parquet", "drug_name", None, 0.89),
        ("claims/synthea/medications.csv", "DESCRIPTION", None, 0.98),
        ("nhs/epd_201709.csv", "BNF_DESCRIPTION", "ITEMS", 0.86),
        ("clinical/mimic4demo_prescriptions.parquet", "drug", None, 0.86),
    ],
)
def test_most_real_claims_have_a_class(shared, file, column, weight, floor):
    path = shared / file
    table = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, infer_schema=False)
    claims = pl.col(weight).cast(float).sum() if weight else pl.len()
    counts = dict(table.drop_nulls(column).group_by(column).agg(claims).rows())
    classed = sum(n for name, n in counts.items() if all(each.drug_class for each in components(name)))
    assert classed / sum(counts.values()) >= floor


def test_ingredients_and_strengths_agree_with_omop(shared):
    folder = shared / "claims" / "omop"
    concepts = pl.read_csv(folder / "concept.csv", infer_schema=False)
    names = dict(concepts.select("concept_id", "concept_name").rows())
    verdicts = Counter()
    for row in pl.read_csv(folder / "drug_strength.csv", infer_schema=False).iter_rows(named=True):
        drug, ingredient = names.get(row["drug_concept_id"]), names.get(row["ingredient_concept_id"])
        amount = row["amount_value"] or row["numerator_value"]
        if not (drug and ingredient and amount and components(ingredient)[0].drug_class):
            continue
        # OMOP divides a slow-release tablet by its hours, and gives creams per milligram.
        per = 1 if re.match(r"\d+ HR ", drug) else float(row["denominator_value"] or 1)
        expected = float(amount) / per * (1000 if "MG/MG" in drug else 1)
        found = read(drug)[components(ingredient)[0].ingredient]
        verdicts["none" if found is None else found == pytest.approx(expected, rel=0.02)] += 1
    assert verdicts[False] == 0
    assert verdicts[True] > 1000
    assert verdicts["none"] < 10
