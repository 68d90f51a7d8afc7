"""One small table, saved in many ways, must read the same."""

import csv
import gzip
import io
import zipfile

import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from helpers import quick, read
from polars.testing import assert_frame_equal

HEADER = ["prescriber_id", "specialty", "drug", "claims", "cost"]
ROWS = [
    ["0012", "Médecine générale", "Insulin Regular, Human", "1200", "12345.5"],
    ["0012", "Médecine générale", 'Needle 1/2"', "11", "8.25"],
    ["9000000000", "Dentist", "Amoxicillin", "45", ""],
]
CLEAN = pl.DataFrame(ROWS, schema=HEADER, orient="row").with_columns(
    pl.col("claims", "cost").cast(pl.Float64, strict=False)
)


def text(rows=(HEADER, *ROWS), separator=",", end="\n", **dialect):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=end, **dialect).writerows(rows)
    return file.getvalue()


def with_numbers(claims, cost, small_cost):
    return [HEADER, [*ROWS[0][:3], claims, cost], [*ROWS[1][:4], small_cost], ROWS[2]]


SAVED = {
    "plain": text().encode(),
    "semicolons": text(separator=";").encode(),
    "tabs": text(separator="\t").encode(),
    "pipes": text(separator="|").encode(),
    "windows line ends": text(end="\r\n").encode(),
    "old mac line ends": text(end="\r").encode(),
    "no last line end": text().rstrip().encode(),
    "all quoted": text(quoting=csv.QUOTE_ALL).encode(),
    "space after separator": text(separator="|").replace("|", "| ").encode(),
    "byte order mark": text().encode("utf-8-sig"),
    "cp1252": text().encode("cp1252"),
    "utf-16": text(separator="\t", end="\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + text()).encode("utf-16-be"),
    "accents apart": text().replace("é", "e\u0301").encode(),
    "header as words": text([["Prescriber ID ", " SPECIALTY", "Drug", "Claims", "Cost"], *ROWS]).encode(),
    "header that wraps": text([["Prescriber\nID", *HEADER[1:]], *ROWS]).encode(),
    "title above": ("Drug report, 2016; final\n\nsep=,\n" + text()).encode(),
    "empty rows": text([HEADER, [], ROWS[0], [""] * 5, [" "], *ROWS[1:], [], [""] * 5]).encode(),
    "empty last columns": text([[*row, "", ""] for row in (HEADER, *ROWS)]).encode(),
    "rows end with a separator": text([HEADER, *([*row, ""] for row in ROWS)]).encode(),
    "labelled total": text([HEADER, *ROWS, ["Grand Total", "", "", "1256", "12353.75"]]).encode(),
    "subtotals": text(
        [
            HEADER,
            *ROWS[:2],
            ["0012", "", "All drugs", "1211", ""],
            ["0012 Total", "", "", "1211", ""],
            ROWS[2],
        ]
    ).encode(),
    "unlabelled total": text([HEADER, *ROWS, ["", "", "", "1256", "12353.75"]]).encode(),
    "note below": (text() + "\nSource: plan extract\n").encode(),
    "files joined": (text([HEADER, ROWS[0]]) + text([HEADER, *ROWS[1:]])).encode(),
    "columns reversed": text([row[::-1] for row in (HEADER, *ROWS)]).encode(),
    "currency": text(with_numbers("1,200", "$12,345.50", " $8.25 ")).encode(),
    "decimal comma": text(with_numbers("1.200", "12.345,50", "8,25"), ";").encode(),
    "spaces in thousands": text(with_numbers("1\xa0200", "12\xa0345,5 €", "8,25"), ";").encode(),
    "exponents": text(with_numbers("1.2E+03", "1.23455e4", "8.25")).encode(),
    "blank as a word": text().replace("45,\n", "45,N/A\n").encode(),
    "id as a float": text().replace("9000000000", "9000000000.0").encode(),
    "id guarded from Excel": text([HEADER, *([f'="{r[0]}"', *r[1:]] for r in ROWS)]).encode(),
}


def assert_clean(source):
    rows, table = read(source)
    assert_frame_equal(rows.select(HEADER), CLEAN)
    assert (table.rows_read, table.rows_rejected) == (3, 0)


@pytest.mark.parametrize("way", SAVED)
def test_text(way, tmp_path):
    (path := tmp_path / "totals [1].CSV").write_bytes(SAVED[way])
    assert_clean(path)


def test_gzip_and_zip(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(SAVED["cp1252"]))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/totals.txt", SAVED["tabs"])
        archive.writestr("README.txt", "About these data")
        archive.writestr("__MACOSX/._totals.txt", b"\0")
    assert_clean(tmp_path / "a.csv.gz")
    assert_clean(tmp_path / "a.zip")


def test_a_workbook_with_a_cover_sheet_a_title_and_a_total(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "Prepared for the audit")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 1, "Drug report")
        for number, row in enumerate([HEADER, *CLEAN.rows(), ["Total", None, None, 1256]], start=2):
            sheet.write_row(number, 1, row)
        sheet.write(5, 1, 9000000000)
    assert_clean(tmp_path / "a.xlsx")


def test_parquet_and_sas(tmp_path):
    CLEAN.write_parquet(tmp_path / "a.parquet")
    pyreadstat.write_xport(CLEAN.to_pandas(), str(tmp_path / "a.xpt"))
    assert_clean(tmp_path / "a.parquet")
    assert_clean(tmp_path / "a.xpt")


@pytest.mark.parametrize("convert", ["clone", "lazy", "to_pandas", "to_arrow"])
def test_data_frames(convert):
    assert_clean(getattr(CLEAN, convert)())


def test_an_accent_long_after_the_start_of_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr("rxlens.reading.decoding.BLOCK_BYTES", 100)
    (path := tmp_path / "a.csv").write_bytes(text([HEADER, *[ROWS[2]] * 50, ROWS[0]]).encode("cp1252"))
    assert read(path)[0]["specialty"][-1] == "Médecine générale"


def test_the_real_file_resaved_in_another_locale_gives_the_same_leads(real_file, tmp_path):
    rows = pl.read_csv(real_file, infer_schema=False).head(4_000)
    rows.write_csv(tmp_path / "clean_16.csv")
    resaved = (
        rows.sample(fraction=1, shuffle=True, seed=0)
        .with_columns(
            pl.col("total_drug_cost", "total_30_day_fill_count").str.replace(".", ",", literal=True),
            pl.col("generic_name", "drug_name").str.to_titlecase(),
        )
        .rename(str.upper)
        .write_csv(separator=";", line_terminator="\r\n")
    )
    (tmp_path / "resaved_16.csv").write_bytes(f"Part D\r\n\r\n{resaved}".encode("utf-16"))
    clean, other = (quick(tmp_path / f"{name}_16.csv").leads.collect() for name in ("clean", "resaved"))
    assert clean["is_lead"].sum() > 0
    assert_frame_equal(other, clean, check_exact=True)
