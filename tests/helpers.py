"""Short ways to reach the product from a test."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from html import unescape
from urllib.parse import urljoin

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from starlette.testclient import TestClient

import rxlens
from rxlens.claims import Selection, load_totals
from rxlens.claims.schemas import layouts
from rxlens.engine import Threads
from rxlens.reading import open_tables
from rxlens.settings import Settings
from rxlens.storage import scratch_folder
from rxlens.topics import Corpus
from rxlens.web import build_app

HOME = "http://127.0.0.1:8765"
MARKUP = "<img src=x onerror=alert(1)></script><a href='https://example.invalid'>{{7*7}}\"'"


def missing(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def quick(*inputs, **settings):
    return rxlens.prescribers(*inputs, **({"groups": 6, "reruns": 0} | settings))


def assert_same(result, other, *, in_order=True):
    """Every table, bit for bit, and those of every analysis of a whole run."""
    assert result.tables.keys() == other.tables.keys()
    assert result.analyses.keys() == other.analyses.keys()
    for name, table in result.tables.items():
        assert_frame_equal(
            table.collect(), other.tables[name].collect(), check_exact=True, check_row_order=in_order
        )
    for name, own in result.analyses.items():
        assert_same(own, other.analyses[name], in_order=in_order)


def read(source, **settings):
    """The rows of one table with names as plain text, and the table."""
    (table,) = open_tables(source, layouts(), Settings.gather(**settings))
    rows = pl.concat(table.batches()).with_columns(pl.col(pl.Categorical).cast(pl.String))
    return rows, table


def load(*inputs, **selection):
    with scratch_folder() as work:
        return load_totals(inputs, Settings(), Selection(**selection), Threads(), work)


def corpus_of(counts, **covariates):
    """A corpus from a dense [document, word] array."""
    documents, words = np.nonzero(counts)
    return Corpus(
        np.searchsorted(documents, np.arange(len(counts) + 1)),
        words.astype(np.int32),
        counts[documents, words].astype(float),
        tuple(f"word {word:03d}" for word in range(counts.shape[1])),
        **covariates,
    )


def drawn_counts(seed, documents=150, words=40, topics=4):
    """Counts drawn from a topic model, and its β as [word, topic]."""
    rng = np.random.default_rng(seed)
    beta = rng.dirichlet(np.full(words, 0.15), topics)
    theta = rng.dirichlet(np.full(topics, 0.3), documents)
    return np.array([rng.multinomial(rng.integers(50, 400), p / p.sum()) for p in theta @ beta]), beta.T


def one_page_of_each_kind(folder):
    """Follows the links from the first page on. Returns each kind of address, with its status."""
    client = TestClient(build_app(folder, 8765, "t"), base_url=HOME)
    statuses, waiting = {}, [f"{HOME}/?token=t"]
    while waiting:
        address = waiting.pop()
        if (kind := re.sub(r"/\d+|\?.*|#.*", "", address)) not in statuses:
            answer = client.get(address)
            statuses[kind] = answer.status_code
            links = re.findall(r'<a [^>]*href="([/?][^"]*)"', answer.text)
            waiting += [urljoin(str(answer.url), unescape(link)) for link in reversed(links)]
    return statuses


@contextmanager
def served(folder):
    with started("serve", folder) as (link, _):
        yield link


@contextmanager
def started(*command):
    """A server's link, and its process."""
    with subprocess.Popen(
        [sys.executable, "-m", "rxlens", *command], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().split()[1], server
        finally:
            server.terminate()
