import numpy as np
import pytest

from debiasglm.planning.allocation import coefficient_weights, proportional
from debiasglm.planning.pivotal import spread_draw


@pytest.mark.parametrize("spread", [False, True])
def test_each_unit_is_drawn_with_its_chance_and_each_stratum_gets_its_due(spread):
    random = np.random.default_rng(0)
    chances, strata = proportional(random.lognormal(0, 1.5, 23), 8), random.integers(3, size=23)
    assert chances.max() == 1
    places = random.normal(size=(23, 2)) if spread else None
    draws = np.array([spread_draw(chances, strata, places, random) for _ in range(2500)])
    assert (draws.sum(axis=1) == 8).all()
    assert (np.abs(draws.mean(axis=0) - chances) <= 3.5 * np.sqrt(chances * (1 - chances) / 2500)).all()
    assert np.abs((draws - chances) @ np.eye(3)[strata]).max() < 1


def test_equal_chances_give_a_simple_random_sample():
    random = np.random.default_rng(0)
    draws = np.array([spread_draw(np.full(6, 0.5), np.zeros(6, int), None, random) for _ in range(2500)], float)
    pairs = (draws.T @ draws / 2500)[np.triu_indices(6, 1)]
    np.testing.assert_allclose(pairs, 3 / 6 * 2 / 5, atol=0.03)


def test_spreading_steadies_the_total_of_a_smooth_function():
    random = np.random.default_rng(0)
    places, chances, strata = random.random((1000, 2)), np.full(1000, 0.1), np.zeros(1000, int)
    values = np.sin(5 * places).sum(axis=1)
    plain, spread = (
        np.var([values @ spread_draw(chances, strata, p, random) for _ in range(100)]) for p in (None, places)
    )
    assert spread < plain / 4


@pytest.mark.parametrize("seed", range(20))
def test_shares_add_up_within_their_bounds(seed):
    random = np.random.default_rng(seed)
    size, total = random.lognormal(0, 3, 50), int(random.integers(1, 51))
    shares = proportional(size, total, 0.3 * total / 50)
    assert shares.sum() == pytest.approx(total, rel=1e-10)
    assert shares.min() >= 0.3 * total / 50 and shares.max() <= 1
    free = (shares > 0.3 * total / 50) & (shares < 1)
    np.testing.assert_allclose(shares[free] / size[free], (shares / size)[free][:1].sum())


def test_sizes_are_neymans_for_one_coefficient_and_ignore_the_units_of_several():
    variances = np.random.default_rng(0).lognormal(size=(200, 2))

    def sizes(variances):
        return np.sqrt(variances @ coefficient_weights(variances, np.ones(200), 0.1))

    root = np.sqrt(variances[:, 0])
    np.testing.assert_allclose(sizes(variances[:, :1]), root / root.mean())
    np.testing.assert_allclose(sizes(variances * [1, 1e8]), sizes(variances))
