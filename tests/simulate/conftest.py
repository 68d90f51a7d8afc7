from functools import cache

import pytest

from rxlens.analyses.simulate.plan import simulate_plan
from rxlens.analyses.simulate.settings import PlanSettings


@pytest.fixture(scope="session")
def simulated():
    """The one block of a three-year plan with the given habits."""

    @cache
    def block(habits):
        (only,) = simulate_plan(PlanSettings(patients=3_000, habits=habits, seed=3))
        return only

    return block


@pytest.fixture(params=["usual", "erratic", "mail-order"])
def any_plan(request, simulated):
    return simulated(request.param)
