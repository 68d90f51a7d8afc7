"""Text for a bucket's codes, as Arrow columns."""

import pyarrow as pa

from rxlens.claims.dataset import Bucket
from rxlens.kernels import Integers
from rxlens.storage.columns import coded
from rxlens.supply.classes import Catalog
from rxlens.supply.histories import Histories


class Spelling:
    def __init__(self, bucket: Bucket, catalog: Catalog, histories: Histories) -> None:
        self._histories = histories
        self.patients = bucket.texts("patients", "patient_id")
        self.classes, self.drugs, self.ingredients = catalog.texts

    def keys(self, history: Integers) -> dict[str, pa.Array]:
        return {
            "patient_id": coded(self._histories.patient[history], self.patients),
            "drug_class": coded(self._histories.drug_class[history], self.classes),
        }
