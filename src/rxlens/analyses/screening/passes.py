"""The three passes over a bucket: count, weigh the odds, and flag."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from rxlens.analyses.screening import rollups
from rxlens.analyses.screening.batch import Batch
from rxlens.analyses.screening.cells import Cells, Index, tally
from rxlens.analyses.screening.checking import Checker
from rxlens.analyses.screening.counts import count
from rxlens.analyses.screening.listed_pairs import ListedPairs
from rxlens.analyses.screening.medicines import Medicines
from rxlens.analyses.screening.model import STEPS, steps_of
from rxlens.analyses.screening.odds import Scorer
from rxlens.analyses.screening.prescriptions import Prescriptions, prescriptions_of
from rxlens.analyses.screening.settings import ScreenSettings
from rxlens.analyses.screening.table import described, identities
from rxlens.analyses.screening.validation.sampling import candidates, strata_of
from rxlens.analyses.screening.variables import MEDICINE, Variables
from rxlens.claims.dataset import Bucket
from rxlens.kernels import Integers
from rxlens.storage.columns import coded, coded_sparely, column, texts
from rxlens.storage.parquet import appearing_whole, write_part

TABLE = "prescriptions"


@dataclass(frozen=True)
class Source:
    """What every pass knows of the dataset."""

    medicines: Medicines
    variables: Variables
    work: Path

    def part(self, bucket: Bucket) -> Path:
        return Bucket(self.work, bucket.number).path(TABLE)


@dataclass(frozen=True)
class Coding:
    """From the dataset's codes to those of the counts."""

    source: Source
    codes: Mapping[str, Integers]
    indexes: Mapping[str, Index]

    def batch(self, bucket: Bucket) -> Batch:
        names = dict.fromkeys(self.codes, self.source.variables.names)
        names[MEDICINE] = self.source.medicines.table["name"]
        return Batch(Prescriptions.open(self.source.part(bucket)), self.codes, names, self.indexes)


@dataclass(frozen=True)
class Flagging:
    coding: Coding
    checker: Checker
    checks: Sequence[str]
    listed: ListedPairs
    nearly_from: float
    settings: ScreenSettings


def count_bucket(source: Source, is_counted: bool, bucket: Bucket) -> tuple[Counter[str], dict[str, Cells]]:
    """Also keeps the prescriptions for the later passes."""
    prescriptions, set_aside = prescriptions_of(bucket, source.medicines.of_product, source.variables)
    prescriptions.save(source.part(bucket))
    return set_aside, count(prescriptions, source.variables.categories) if is_counted else {}


def weigh_bucket(coding: Coding, scorer: Scorer, bucket: Bucket) -> Integers:
    """Keeps each prescription's step, and returns their histogram."""
    steps = steps_of(scorer.odds(coding.batch(bucket)).total)
    with appearing_whole(coding.source.part(bucket).with_suffix(".npy")) as path, path.open("wb") as file:
        np.save(file, steps)
    return np.bincount(steps, minlength=STEPS)


def flag_bucket(plan: Flagging, bucket: Bucket) -> tuple[dict[str, Cells], pl.DataFrame]:
    """Writes the bucket's part of the table. Returns its tallies, and its candidates for the sample."""
    source, settings, batch = plan.coding.source, plan.settings, plan.coding.batch(bucket)
    prescriptions, part = batch.prescriptions, source.part(bucket)
    checked = plan.checker.check(batch, None if settings.is_paper else np.load(part.with_suffix(".npy")))
    checks = checked.findings["check"].replace_strict(
        plan.checks, range(len(plan.checks)), return_dtype=pl.Int32
    )
    check = np.append(checks, -1)[checked.finding]
    with_pair, pair = listed = plan.listed.find(prescriptions)
    first_pair = np.full(len(prescriptions), -1)
    first_pair[with_pair[::-1]] = pair[::-1]

    patients = pl.Series(bucket.texts("patients", "patient_id"))
    ids = identities(prescriptions, patients, source.variables.names)
    rows = pa.table(
        described(prescriptions, ids, patients, batch.names[MEDICINE], source.variables)
        | {f"risk_{name}": column(risk) for name, risk in checked.risks.items()}
        | {
            "score": column(checked.score),
            "flagged": column(checked.is_flagged),
            "check": coded(check, texts(plan.checks)),
            "reason": coded_sparely(checked.finding, checked.findings["reason"]),
            "listed_pair": coded_sparely(first_pair, plan.listed.titles),
        }
    )
    write_part(part, rows)

    owner, stratum = prescriptions["owner"], strata_of(checked.is_flagged, checked.score, plan.nearly_from)
    marks = checked.is_flagged, checked.published_risk >= settings.threshold
    risks = {**checked.risks, rollups.ANY_MATRIX: checked.published_risk}
    tallies = rollups.tally_groups(prescriptions, marks, check, listed) | {
        "risks": rollups.tally_risks(owner, risks, rollups.thresholds_of(settings.threshold)),
        "strata": tally(stratum, 0 * stratum, owner),
    }
    return tallies, candidates(rows, ids, stratum, settings.sample_size, settings.seed)
