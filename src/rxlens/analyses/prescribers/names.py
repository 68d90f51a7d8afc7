"""What criteria and measures are called on a page. Any other name is a drug type of the user's."""

_CRITERIA = {
    "opioid": "Opioids",
    "long_acting_opioid": "Long-acting opioids",
    "antibiotic": "Antibiotics",
    "antipsychotic": "Antipsychotics",
    "price": "High prices",
    "brand": "Dearer brands",
    "foreign_drugs": "Another specialty's drugs",
    "rare_drugs": "Drugs that peers almost never prescribe",
    "one_drug": "One drug far above peers",
    "change": "Change from own past",
    "pattern": "Unusual mix of drugs",
    "cost_pattern": "Unusual mix of costs",
}
_MEASURES = {
    "gini_pattern": "Pattern Gini",
    "gini_cost": "Cost Gini",
    "gini_pattern_spread": "Standard deviation across periods",
}

NOT_DRUG_TYPES = tuple(_CRITERIA)[4:]


def type_title(name: str) -> str:
    return name.replace("long_acting", "long-acting").replace("_", " ").capitalize()


def criterion_title(name: str) -> str:
    return _CRITERIA.get(name) or f"{type_title(name)} drugs"


def measure_title(name: str) -> str:
    return _MEASURES.get(name) or type_title(name)
