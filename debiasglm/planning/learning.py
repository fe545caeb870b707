"""What the labels of earlier waves teach about each row's need."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from debiasglm.arrays import Array, group_sums
from debiasglm.errors import DataError, DebiasError, FewLabelsWarning, IdentificationError, warn
from debiasglm.fitting.call import Call
from debiasglm.inference.solver import NoRoot
from debiasglm.methods.fit import regression_of
from debiasglm.methods.regression import Regression
from debiasglm.planning.needs import variances_by_labels


def read_labels(call: Call) -> Regression | str:
    """Check the labels so far. If they are sound but too few or too alike to fit, say so: more are on their way."""
    try:
        sample, family = call.read()
    except IdentificationError as error:
        return str(error)
    except DataError as error:
        with suppress(IdentificationError):  # this raises too, unless all that was wrong is a class without a label
            replace(call, spec=replace(call.spec, open_classes=True)).read()
        return str(error)
    try:
        return regression_of(sample, family)
    except DebiasError as error:
        return str(error)


def learnt_variances(call: Call, labels: Regression | str, target: list[str], units: Array) -> Array | None:
    """The variances of each unit's influence; or, with a warning, None if the labels cannot tell them."""
    if isinstance(labels, Regression):
        with suppress(NoRoot):
            kept = call.used_rows().positions if labels.sample.nobs < len(units) else slice(None)
            return group_sums(variances_by_labels(labels, target), units[kept], np.max(units) + 1)
        labels = "The learner has no finite fit to them."
    warn(f"The labels so far cannot guide this wave, so it follows the predictions. {labels}", FewLabelsWarning)
    return None
