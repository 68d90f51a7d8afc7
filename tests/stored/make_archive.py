"""Writes what users can store with this version to VERSION.tar.xz here. An archive is never rewritten.

All of it is simulated. Reports are left out, since they are drawn anew from the tables.
"""

import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import rxlens
from rxlens.analyses.screening.validation.verdicts import CaseStore
from rxlens.analyses.simulate.truth import truly_combine
from rxlens.labels import LabelStore
from rxlens.labels.store import Decision


def store_everything(folder):
    plan, labels = folder / "plan", folder / "labels.db"
    rxlens.simulate(plan, patients=150, years=2, planted=0.05, format="parquet")
    rxlens.simulate(folder / "prices", kind="prices", hospitals=3, codes=20)
    # Without ids, claims are known by their digests, which are a stored format too.
    claims = pl.read_parquet(plan / "claims.parquet")
    claims.drop("claim_id").write_parquet(folder / "claims.parquet")
    others = [path for path in sorted(plan.glob("*.parquet")) if path.stem != "claims"]
    rxlens.load(folder / "claims.parquet", others, out=folder / "dataset")
    settings = {"prescribers": {"groups": 4, "reruns": 1}, "screen": {"sample_size": 20}}
    rxlens.run(folder / "dataset", folder / "prices", out=folder / "run", **settings)

    with_ids = rxlens.episodes(claims).pairs.collect()
    truth = truly_combine(with_ids, claims, pl.read_parquet(plan / "truth" / "claims.parquet"))
    keys = ["patient_id", "drug_1", "drug_2", "days_apart", "overlap_days"]
    known = (
        with_ids.with_columns(truth).drop_nulls("combine").unique(keys, keep="none").select(*keys, "combine")
    )
    pairs = rxlens.open_result(folder / "run" / "episodes").pairs.collect().join(known, on=keys)
    pairs = pairs.unique(["claim_1", "claim_2"]).sort("claim_1", "claim_2").head(400)
    rxlens.import_labels(labels, pairs.select("claim_1", "claim_2", "combine", reviewer=pl.lit("simulated")))
    store = LabelStore(labels)
    store.sign_in("simulated in the app", "a stored password")
    for pair in pairs.head(3).select("patient_id", "claim_1", "claim_2", pl.col("combine").cast(int)).rows():
        store.record(Decision(*pair, "simulated in the app", "random", 2.5))
    store.undo("simulated in the app")
    rxlens.export_labels(labels, folder / "labels.csv")
    rxlens.train(folder / "dataset", labels, out=folder / "trained")
    rxlens.episodes(folder / "dataset", model=folder / "trained", out=folder / "by_trained")

    cases = rxlens.open_result(folder / "run" / "screen").sample.collect()
    for case, flagged in cases.select("case", "flagged").rows():
        CaseStore(labels).record(Decision(None, case, "", int(flagged), "simulated"))
    rxlens.validate(folder / "run" / "screen", labels, out=folder / "validated")


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    target = Path(__file__).resolve().with_name(f"{rxlens.__version__}.tar.xz")
    with (
        TemporaryDirectory() as temporary,
        chdir(temporary),
    ):  # So that no record holds a path of this machine.
        store_everything(Path())
        with tarfile.open(target, "x:xz") as archive:
            for path in sorted(Path().rglob("*.*")):
                if path.name != "report.html" and "truth" not in path.parts:
                    archive.add(path, filter=anonymous)
