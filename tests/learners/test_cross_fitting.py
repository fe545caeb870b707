import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from debiasglm.learners.cross_fitting import cross_fitted
from debiasglm.reading import Spec, read_sample


@pytest.mark.parametrize("way", ["state", "year"])
def test_no_label_reaches_a_row_that_shares_either_cluster(way):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.integers(12, size=(600, 2)), columns=["state", "year"])
    data = data.assign(y=random.normal(size=600), llm=random.normal(size=600), R=data.index < 300)
    mates = (data[way] == 0).to_numpy()

    def predicted(frame):
        spec = Spec("y ~ state + year", "llm", "R", cluster=["state", "year"], outcome="number")
        (block,) = cross_fitted(read_sample(spec, frame), DecisionTreeRegressor(), 0).blocks
        return block.evidence[0][:, 0]

    change = predicted(data.assign(y=data["y"] + 3 * mates)) - predicted(data)
    assert not change[mates].any()
    assert change[~mates].any()
