import os
from pathlib import Path

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests run in parallel instead

SHARED = Path(os.environ.get("DEBIASGLM_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_table():
    """Read one of the published tables that are not distributed with the package, or skip."""

    import pandas as pd  # after the setting above

    def read(name):
        path = SHARED / f"{name}.csv"
        if not path.exists():
            pytest.skip(f"{name}.csv is other people's data; set DEBIASGLM_DATA to the folder that holds it")
        return pd.read_csv(path)

    return read


@pytest.fixture(scope="session")
def marginaleffects():
    """The package, unless it fails on a plain statsmodels fit too, as 0.6.1 does with Polars 2."""
    import pandas as pd
    import statsmodels.formula.api as smf

    module = pytest.importorskip("marginaleffects")
    plain = smf.ols("y ~ x", pd.DataFrame({"x": [0.5, 1.5, 2.0, 4.0], "y": [1.0, 3.0, 2.0, 5.0]})).fit()
    try:
        module.avg_slopes(plain)
    except Exception as error:
        pytest.skip(f"marginaleffects fails on a plain statsmodels fit: {error!r:.100}")
    return module
