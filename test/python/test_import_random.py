"""The importer on random message functions."""

import random

import pytest
import torch

from random_messages import check, draw_source


@pytest.mark.parametrize("seed", range(40))
def test_matches_eager_float64(seed, device):
    source = draw_source(random.Random(seed).choice)
    report = check(source, seed, device)
    assert report.regions, f"{report}\n{source}"
    if torch.__version__ >= "2.11":  # Before that, Dynamo stops at some scatters with no size.
        assert not any("traced whole" in stop for stop in report.stops.get("", ())), report
