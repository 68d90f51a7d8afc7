"""What criteria and measures are called on a page. Any other name is a drug type of the user's."""

_TYPES = {
    "opioid": "Opioids",
    "long_acting_opioid": "Long-acting opioids",
    "antibiotic": "Antibiotics",
    "antipsychotic": "Antipsychotics",
}
OTHER_CRITERIA = {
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


def is_taken(type_name: str) -> bool:
    """Whether columns named after this drug type would be mistaken for others."""
    return type_name in OTHER_CRITERIA or type_name.split("_")[0] in ("gini", "reported", "risk", "strength")


def type_title(name: str) -> str:
    return name.replace("long_acting", "long-acting").replace("_", " ").capitalize()


def criterion_title(name: str) -> str:
    return (_TYPES | OTHER_CRITERIA).get(name) or f"{type_title(name)} drugs"


def measure_title(name: str) -> str:
    return _MEASURES.get(name) or type_title(name)
