"""The tables among price files: hospitals' tall and wide CSV, flat extracts, and benchmarks."""

from rxlens.reading import Kind, Layout, Schema

MOST_CODES = 12
CODES = [("code", "code_type"), *((f"code_{n}", f"code_{n}_type") for n in range(2, MOST_CODES + 1))]
AMOUNTS = ("dollar", "percent", "estimated", "median", "amount")
# standard_charge|payer|plan|negotiated_dollar, and the other columns of one plan that are read.
OF_A_PLAN = (
    r"(?is)\s*(?:standard.charge\s*\|(?P<plan>.+)\|\s*(?:negotiated.)?(?P<field>dollar|percent|methodology)\w*\s*"
    r"|(?P<allowed>estimated|median).amount\s*\|(?P<its_plan>.+))$"
)

_OF_AN_ITEM: dict[str, Kind] = {
    **dict.fromkeys((name for pair in CODES for name in pair), "text"),
    **dict.fromkeys(("description", "modifiers", "setting", "billing_class", "drug_unit"), "text"),
    **dict.fromkeys(("drug_quantity", "gross", "cash"), "measure"),
}
_ALIASES = {
    "code": [
        "code|1",
        "billing_code",
        "raw_code",
        "hcpcs_code",
        "hcpcs",
        "cpt_code",
        "cpt",
        "procedure_code",
    ],
    "code_type": ["code|1|type", "billing_code_type"],
    "modifiers": ["modifier", "modifier_list", "billing_code_modifier"],
    "drug_quantity": ["drug_unit_of_measurement"],
    "drug_unit": ["drug_type_of_measurement"],
    "gross": ["standard_charge|gross", "gross_charge"],
    "cash": ["standard_charge|discounted_cash", "discounted_cash"],
    "provider": ["provider_name"],
    "hospital_name": ["hospital"],
    "ein": ["tin", "tin_value"],
    "npis": ["npi", "type_2_npi", "npi_list", "taxonomy_filtered_npi_list"],
    "as_of": ["last_updated_on", "network_year_month"],
    "payer": ["payer_name", "reporting_entity_name"],
    "plan": ["plan_name", "network_name", "network"],
    "kind": ["negotiated_type", "negotiation_type"],
    "arrangement": ["negotiation_arrangement"],
    "service_codes": ["service_code", "place_of_service_list"],
    "methodology": ["standard_charge|methodology"],
    "dollar": ["standard_charge|negotiated_dollar", "standard_charge_dollar", "negotiated_dollar"],
    "percent": [
        "standard_charge|negotiated_percentage",
        "standard_charge_percentage",
        "negotiated_percentage",
    ],
    "estimated": ["estimated_amount"],
    "median": ["median_amount"],
    "amount": ["negotiated_rate", "rate", "price"],
    "baseline": ["cms_baseline_rate"],
    "benchmark": ["medicare_rate", "benchmark_rate", "payment_limit", "payment_rate"],
    "length_of_stay": ["los", "geometric_mean_los", "days"],
    "dosage": ["hcpcs_code_dosage", "hcpcs_dosage"],
    "ndc": ["ndc2"],
}
_OF_A_PRICE: dict[str, Kind] = {
    **dict.fromkeys(("provider", "hospital_name", "source_file_name", "npis", "as_of", "ndc"), "text"),
    **dict.fromkeys(("payer", "plan", "kind", "methodology", "arrangement", "service_codes"), "text"),
    **dict.fromkeys((*AMOUNTS, "baseline"), "measure"),
    "ein": "id",
    "source": "choice",
}
PRICES = Schema(
    "prices",
    _OF_AN_ITEM | _OF_A_PRICE,
    needs=[["code"], ["payer"], AMOUNTS],
    aliases=_ALIASES,
    choices={"source": {"hospital": ["hpt"], "payer": ["tic", "insurer"]}},
    is_common=True,
)
WIDE_PRICES = Schema(
    "wide prices",
    _OF_AN_ITEM,
    needs=[["code"], ["description"]],
    never=("payer", "benchmark", *AMOUNTS),
    aliases=_ALIASES,
)
BENCHMARKS = Schema(
    "benchmarks",
    {
        **dict.fromkeys(("code", "code_type", "description", "modifiers", "setting", "dosage", "si"), "text"),
        **dict.fromkeys(("benchmark", "length_of_stay"), "number"),
    },
    needs=[["code"], ["benchmark", "length_of_stay"]],
    never=("payer",),
    aliases=_ALIASES,
)
CROSSWALK = Schema(
    "crosswalk",
    {"code": "text", "ndc": "text", "dosage": "text", "pkg_size": "measure", "billunits": "measure"},
    needs=[["code"], ["ndc"], ["billunits"]],
)
ASP, ADDENDUM_B = "Medicare's ASP limits", "Medicare's Addendum B"


def _as_published(name: str, schema: Schema, *columns: str, numbered: str | None = None) -> Layout:
    headers = {column: _ALIASES.get(column, [column])[:1] for column in columns}
    return Layout(name, schema, headers, decimal="point", numbered=numbered)


LAYOUTS = (
    _as_published("CMS's tall format", PRICES, "code", "code_type", "payer", "dollar"),
    _as_published("CMS's wide format", WIDE_PRICES, "code", "code_type", "description", numbered=OF_A_PLAN),
    Layout("own benchmarks", BENCHMARKS, {}),
    Layout(
        ASP,
        BENCHMARKS,
        {"code": ["HCPCS Code"], "benchmark": ["Payment Limit"], "dosage": ["HCPCS Code Dosage"]},
        marks=["HCPCS Code", "Payment Limit"],
        decimal="point",
    ),
    Layout(
        ADDENDUM_B,
        BENCHMARKS,
        {"code": ["HCPCS Code"], "benchmark": ["Payment Rate"]},
        marks=["HCPCS Code", "Payment Rate", "SI"],
        decimal="point",
    ),
    Layout(
        "Medicare's NDC crosswalk",
        CROSSWALK,
        {
            "code": ["HCPCS Code", *(f"_{year}_CODE" for year in range(2005, 2050))],
            "ndc": ["NDC2"],
            "dosage": ["HCPCS dosage"],
        },
        marks=["BILLUNITS", "PKG SIZE"],
        decimal="point",
    ),
)
