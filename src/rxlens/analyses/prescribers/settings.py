"""Every choice in the prescriber analysis, and its default."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from rxlens.settings import EngineSettings, setting

RankBy = Literal["evidence", "joint", "linear", "rectangle", "index"]


@dataclass(frozen=True, kw_only=True)
class PrescriberSettings(EngineSettings):
    period: Mapping[str, str] = setting(
        {},
        "The period of a file that has no period column and no year in its name.",
        section="Reading",
        metavar="FILE=PERIOD",
    )
    period_length: Literal["year", "quarter", "month"] | None = setting(
        None,
        "Add shorter periods up to this length. Claims are added up by year if not given.",
        section="Reading",
    )
    state: tuple[str, ...] = setting((), "Keep only this state.", section="Reading")
    specialty: tuple[str, ...] = setting((), "Keep only this specialty.", section="Reading")
    opioid_specialties: int | None = setting(
        None,
        "Keep only this many specialties, those with the most opioid claims per beneficiary. "
        "The paper kept 20.",
        section="Reading",
        between=(1, 1_000),
    )
    drug_type: Mapping[str, str] = setting(
        {},
        "A further drug type to score, such as benzodiazepine=alprazolam,lorazepam.",
        section="Reading",
        metavar="TYPE=INGREDIENTS",
    )
    count_addiction_treatment: bool = setting(
        False,
        "Count treatment of opioid use disorder as opioids, and as a reason for a lead.",
        section="Reading",
    )

    method: Literal["default", "paper"] = setting(
        "default",
        "paper makes one fit from the LDA start and ranks by the joint frontier.",
        section="Drug groups",
    )
    groups: int | None = setting(
        None,
        "The number of drug groups: 30, or fewer where the data cannot carry it.",
        section="Drug groups",
        between=(2, 200),
    )
    search_groups: bool = setting(
        False, "Compare 5 to 60 groups, and take the best unless the number is given.", section="Drug groups"
    )
    start: Literal["spectral", "lda", "random"] | None = setting(
        None, "Where the fit begins: spectral, or lda for the paper's method.", section="Drug groups"
    )
    starts: int = setting(
        1,
        "Fit this many times, the later ones from random starts, and keep the best.",
        section="Drug groups",
        between=(1, 100),
    )
    fit_documents: int = setting(
        25_000,
        "Fit the model to a sample of about this many prescriber-periods. All are then scored.",
        section="Drug groups",
        between=(100, 100_000_000),
    )
    model: str | None = setting(
        None,
        "Use the drug groups of an earlier result, or of its model.npz, and fit none.",
        section="Drug groups",
        metavar="PATH",
    )

    rank_by: RankBy | None = setting(
        None, "What `score` is: evidence, or joint for the paper's method.", section="Ranking"
    )
    top: float = setting(
        5.0,
        "The percentage of ranked prescribers who are leads. By evidence, a lead also needs a finding.",
        section="Ranking",
        between=(0, 100),
    )
    weight: Mapping[str, float] = setting(
        {},
        "A criterion's weight in the evidence score, such as price=2; 0 leaves it out.",
        section="Ranking",
        between=(0, 100),
        metavar="CRITERION=WEIGHT",
    )
    decay: float = setting(
        1.0,
        "Each period's weight as a share of the next one's; 1 weighs them equally.",
        section="Ranking",
        between=(0, 1),
    )
    time_weight: Mapping[str, float] = setting(
        {},
        "A period's weight, such as 2016=2. Periods not named then weigh nothing.",
        section="Ranking",
        between=(0, 1_000_000),
        metavar="PERIOD=WEIGHT",
    )
    min_claims: int = setting(
        30,
        "The fewest claims in a period on which the evidence score judges a prescriber.",
        section="Ranking",
        between=(1, 1_000_000_000),
    )
    reruns: int = setting(
        4,
        "Reruns from other starts and peers, to show how stable each lead is. The paper's method makes none.",
        section="Ranking",
        between=(0, 100),
    )

    axes: tuple[str, ...] = setting(
        ("gini_pattern", "gini_cost"),
        "The two measures of the joint and linear frontiers.",
        section="Frontiers",
        metavar="MEASURE",
    )
    frontier_weight: float = setting(
        0.5, "The second measure's share of the weight.", section="Frontiers", between=(0, 1)
    )
    percentiles: tuple[float, ...] = setting(
        (75.0, 90.0, 95.0), "Where frontiers are drawn.", section="Frontiers", between=(0, 100)
    )
    above: Mapping[str, float] = setting(
        {},
        "A side of the rectangle: the measure is above this percentile.",
        section="Frontiers",
        between=(0, 100),
        metavar="MEASURE=PERCENTILE",
    )
    below: Mapping[str, float] = setting(
        {},
        "A side of the rectangle: the measure is at or below this percentile.",
        section="Frontiers",
        between=(0, 100),
        metavar="MEASURE=PERCENTILE",
    )
    index_weight: Mapping[str, float] = setting(
        {},
        "A measure's weight in the weighted index. Both Ginis and the opioid score count equally "
        "if none is given.",
        section="Frontiers",
        between=(0, 1_000_000),
        metavar="MEASURE=WEIGHT",
    )
    index_thresholds: tuple[float, ...] = setting(
        (),
        "Graded thresholds of the weighted index; its percentiles if not given.",
        section="Frontiers",
        between=(0, 1),
    )

    @property
    def ranking(self) -> RankBy:
        return self.rank_by or ("joint" if self.method == "paper" else "evidence")
