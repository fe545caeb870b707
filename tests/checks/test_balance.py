"""Sound samples pass the checks with room to spare, and plainly unsound ones do not."""

import os

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from debiasglm.checks import balance
from debiasglm.errors import IdentificationError, SamplingError
from debiasglm.reading import Spec, read_sample

N = 5000
DRAWS = int(os.environ.get("DEBIASGLM_DRAWS", "20"))


def population(random):
    """Heavy tails, rare values, and clusters of very unequal size that share their values."""
    sizes = random.pareto(1.5, 150) + 1
    unit = random.choice(150, N, p=sizes / sizes.sum())
    data = pd.DataFrame({"unit": unit, "tail": random.standard_cauchy(N), "rare": 1.0 * (random.random(N) < 0.03)})
    data["x"] = random.normal(size=150)[unit]
    data["g"] = np.array(list("abcd"))[random.integers(4, size=150)[unit]]
    data["y"] = data.x + random.normal(size=N)
    data["guess"] = (data.y + random.normal(size=N)).mask(random.random(N) < 0.02)
    return data


def by_rows(chance, **options):
    def draw(data, random):
        pi = np.broadcast_to(chance(data), N)
        return data.assign(R=random.random(N) < pi, pi=pi), options

    return draw


def by_clusters(chance, **options):
    def draw(data, random):
        pi = np.broadcast_to(chance(data), N)
        return data.assign(R=random.random(150)[data.unit] < pi, pi=pi), {"cluster": "unit"} | options

    return draw


def per_stratum(name, count, **options):
    def draw(data, random):
        strata = data.assign(order=random.random(N)).groupby(name).order
        return data.assign(R=strata.rank() <= count, pi=np.minimum(count / strata.transform("size"), 1)), options

    return draw


def two_waves(data, random):
    """The stored probability is the reciprocal of a weight that depends on the wave."""
    pilot, second = random.random(N) < 0.02, 0.01 + 0.1 * expit(3 * data.x)
    pi = np.where(pilot, 1 / (0.25 / 0.02 + 0.75), second / 0.75)
    return data.assign(R=pilot | (random.random(N) < second), pi=pi), {"pi": "pi"}


def placeholders(value):
    def draw(data, random):
        data, options = by_rows(lambda d: 0.2 * expit(2 * d.x), pi="pi")(data, random)
        return data.assign(pi=data.pi.where(data.R, value)), options

    return draw


SOUND = {
    "few labels": by_rows(lambda d: 0.01),
    "many labels": by_rows(lambda d: 0.6),
    "constant pi": by_rows(lambda d: 0.02, pi="pi"),
    "rows of clusters": by_rows(lambda d: 0.06, cluster="unit"),
    "unequal pi": by_rows(lambda d: 0.01 + 0.2 * expit(3 * d.x), pi="pi"),
    "tiny pi": by_rows(lambda d: expit(3 * d.x - 5), pi="pi"),
    "certain rows": by_rows(lambda d: np.where(d.rare, 1, 0.01), pi="pi"),
    "pi on labelled rows only": placeholders(np.nan),
    "pi of 1 elsewhere": placeholders(1.0),
    "strata": per_stratum("g", 50, pi="pi"),
    "two rows a cluster": per_stratum("unit", 2, pi="pi", cluster="unit"),
    "two waves": two_waves,
    "whole clusters": by_clusters(lambda d: 0.1),
    "whole clusters, stated": by_clusters(lambda d: 0.1, pi="pi"),
    "whole clusters, unequal": by_clusters(lambda d: 0.03 + 0.3 * expit(2 * d.x), pi="pi"),
    "whole absorbed levels": by_clusters(lambda d: 0.1, cluster=None, absorb="unit"),
}


def misstated(chance, stated):
    def draw(data, random):
        return by_rows(chance)(data, random)[0].assign(pi=stated(data)), {"pi": "pi"}

    return draw


UNSOUND = {
    "by a covariate": by_rows(lambda d: np.where(d.x > 0, 0.15, 0.03)),
    "by the prediction": by_rows(lambda d: np.where(d.guess > 1, 0.2, 0.04)),
    "by a heavy tail": by_rows(lambda d: np.where(d["tail"].abs() > 3, 0.2, 0.04)),
    "by a rare value": by_rows(lambda d: np.where(d.rare, 0.7, 0.05)),
    "by a covariate, with clusters": by_rows(lambda d: np.where(d["tail"] > 0, 0.15, 0.03), cluster="unit"),
    "by the weights": by_rows(lambda d: np.where(d.unit % 2, 0.15, 0.03), weights="w"),
    "by group": by_rows(lambda d: np.where(d.unit % 2, 0.15, 0.03), by="w"),
    "whole clusters, not named": by_clusters(lambda d: 0.1, cluster=None),
    "pi of another variable": misstated(lambda d: np.where(d["tail"] > 0, 0.2, 0.03), lambda d: 0.11 + 0.01 * d.rare),
    "pi reversed": misstated(
        lambda d: np.where(d["tail"] > 0, 0.2, 0.05), lambda d: np.where(d["tail"] > 0, 0.05, 0.2)
    ),
    "pi too small": misstated(
        lambda d: 0.2 * expit(3 * d["tail"]) + 1e-9, lambda d: 0.04 * expit(3 * d["tail"]) + 1e-9
    ),
    "pi too large": misstated(lambda d: 0.1 * expit(3 * d["tail"]) + 1e-9, lambda d: 0.9 * expit(3 * d["tail"]) + 1e-9),
}


def alarms(design):
    """How many of the draws are refused."""
    random, count = np.random.default_rng(11), 0
    for _ in range(DRAWS):
        data, options = design(population(random).eval("w = 1 + unit % 2"), random)
        try:
            read_sample(Spec("y ~ x + tail + rare + g", "guess", "R", outcome="number", **options), data)
        except SamplingError:
            count += 1
        except IdentificationError:  # raised after the checks have passed
            continue
    print(f"{count} of {DRAWS} refused")
    return count


@pytest.mark.parametrize("design", SOUND)
def test_false_alarms_stay_below_the_stated_rate(design, monkeypatch):
    monkeypatch.setattr(balance, "FALSE_ALARMS", 0.1)  # one in a million is too rare to observe
    assert alarms(SOUND[design]) <= 0.1 * DRAWS


@pytest.mark.parametrize("design", UNSOUND)
def test_an_unsound_sample_is_refused(design):
    assert alarms(UNSOUND[design]) >= 0.9 * DRAWS
