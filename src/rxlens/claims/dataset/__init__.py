"""The claims dataset: every patient table in Parquet buckets, by CRC32 of the patient id.

`building` directs the loading. Jobs in `reading` leave runs of rows that `spilling` has sorted by bucket,
and `dictionaries` gives their codes one order. `bucketing` then finishes each bucket on its own: `identity`
names the claims, `netting` cancels reversals and repeats, and `people` tidies the other tables. `stored`
reads the outcome.
"""

from rxlens.claims.dataset.opening import build_dataset, is_dataset, open_claims
from rxlens.claims.dataset.stored import Bucket, Dataset, dataset_folder

__all__ = ["Bucket", "Dataset", "build_dataset", "dataset_folder", "is_dataset", "open_claims"]
