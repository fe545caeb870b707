"""The methods that a benchmark compares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from debiasglm.errors import OptionError, check_choice
from debiasglm.learners.label_model import PlugIn
from debiasglm.methods.baselines import fit_expert, fit_llm
from debiasglm.methods.dsl import DSL
from debiasglm.methods.fit import Fit
from debiasglm.methods.ppi import PPI
from debiasglm.methods.regression import Regression
from debiasglm.sample import Layout

BASELINE = "expert"


@dataclass(frozen=True)
class Contender:
    fit: Callable[[Regression], Fit]
    #: How its labelled rows are chosen: "uniform" or "designed". It is "none" if it uses no label.
    labels: str = "uniform"
    #: What it reads: "main" predictions as they are, all "predictions", or "everything", which adds features and text.
    reads: str = "everything"

    def evidence(self, layout: Layout) -> tuple[int, ...]:
        """The positions of the columns that it reads, among the layout's predictions."""
        wanted = [
            {"main": each.main, "predictions": each.target is not None, "everything": True}[self.reads]
            for each in layout.predictions
        ]
        return tuple(position for position, is_wanted in enumerate(wanted) if is_wanted)


def choose(names: Any, layout: Layout, learner: Any, has_text: bool) -> dict[str, Contender]:
    """The named methods, or all that the predictions allow. Expert-only is the yardstick, so it is always there."""
    if learner is None:
        raise OptionError("learner=None is the method 'dsl_raw'. Name it in methods=, and leave learner= out.")
    dsl = DSL(learner).fit
    known = {
        "llm": Contender(fit_llm, labels="none", reads="main"),
        BASELINE: Contender(fit_expert),
        "ppi_original": Contender(PPI(1).fit, reads="main"),
        "ppi": Contender(PPI().fit, reads="predictions"),
        "dsl_raw": Contender(DSL(None).fit, reads="main"),
        "dsl": Contender(dsl),
        "dsl_designed": Contender(dsl, labels="designed"),
    }
    possible = {name: each for name, each in known.items() if each.reads != "main" or PlugIn.is_possible(layout)}
    is_predicted = all(layout.main_prediction(target) is not None for target in layout.targets)
    if not is_predicted:
        possible = {name: known[name] for name in (BASELINE, "dsl")}
    if names is None:
        return possible
    names = list(names) if isinstance(names, list | tuple | set) else [names]
    for name in names:
        check_choice("methods", name, known)
        if name not in possible and not is_predicted:
            raise OptionError(f"The method {name!r} needs a prediction of each true value. Name it in pred=.")
        if name not in possible:
            raise OptionError(
                f"The method {name!r} takes the main prediction as it is, but that is a score and not on the scale of "
                "the labels. Put a column of predicted labels first in pred=, or leave the method out."
            )
    has_features = any(prediction.target is None for prediction in layout.predictions)
    if (has_features or has_text or not isinstance(learner, str)) and not {"dsl", "dsl_designed"} & set(names):
        raise OptionError(
            "learner=, features= and text= serve the methods 'dsl' and 'dsl_designed', but methods= has neither."
        )
    return {name: each for name, each in known.items() if name in (BASELINE, *names)}
