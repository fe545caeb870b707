"""The numbers and words of a fit, as plain data: all that its tables need."""

from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.fitting.call import Call
from debiasglm.methods.diagnostics import warn_if_few
from debiasglm.methods.fit import Fit
from debiasglm.sample import TEXT, Sample


@dataclass(frozen=True)
class FitRecord:
    """Saved results hold these fields by name, so none may be renamed and a new one needs a default."""

    formula: str
    family: str
    q: float | None
    outcome: str
    #: The valid outcomes, as a family names them, and the levels of a discrete one.
    kind: str
    levels: list[str]
    #: The columns of the design, and where each term's start and stop.
    columns: list[str]
    terms: dict[str, tuple[int, int]]
    #: Flat: by class for mnlogit; slopes, then thresholds, for ordinal.
    params: Array
    covariance: Array
    df_resid: int
    cov_type: str
    use_t: bool
    method: str
    details: dict[str, Any]
    #: Whether the user chose lambda.
    fixed_lam: bool
    nobs: int
    n_labeled: int
    dropped: int
    equal_pi: bool
    #: The column behind each of cluster, weights, offset and exposure; an array is named as in "offset=".
    options: dict[str, str]
    predicted_covariates: list[str]
    #: How many clusters there are, and how many have a label.
    clusters: tuple[int, int] | None
    #: The number of levels of each absorbed factor.
    absorbed: dict[str, int]
    pasted: list[str]
    warnings: list[str]
    #: Each parameter's own degrees of freedom.
    df_params: Array | None = None
    maxlags: int | None = None
    strata: int = 0
    #: For each endogenous term, the F statistic of its instruments.
    first_stage_f: dict[str, float] = field(default_factory=dict)
    #: Where rows are units: how many documents they have, and how many of those are labelled.
    documents: tuple[int, int] | None = None
    #: Whether the documents' text was evidence.
    uses_text: bool = False
    #: Whether the formula gives every cluster coefficients of its own.
    has_own_effects: bool = False

    @classmethod
    def of(cls, call: Call, sample: Sample, fit: Fit) -> FitRecord:
        """The record of a fit. A learner may have replaced the fit's own sample, so the user's is given too."""
        layout, regression = sample.layout, fit.regression
        design, before = regression.design, np.cumsum([0, *~layout.instruments]).tolist()
        spans = {name: (before[span.start], before[span.stop]) for name, span in layout.design.terms.items()}
        return cls(
            formula=layout.design.formula.text,
            family=regression.family.name,
            q=getattr(regression.family, "q", None),
            outcome=layout.outcome.name,
            kind=layout.outcome.kind,
            levels=[str(level) for level in layout.outcome.levels],
            columns=[str(name) for name in compress(layout.names, ~layout.instruments)],
            terms={name: span for name, span in spans.items() if span[1] > span[0]},
            params=fit.params,
            covariance=fit.cov_params,
            df_resid=fit.df_resid,
            cov_type=design.cov_type,
            use_t=design.is_adjusted,
            method=fit.method,
            details=fit.details,
            fixed_lam=getattr(call.method, "lam", "auto") != "auto",
            nobs=sample.nobs,
            n_labeled=sample.n_labeled,
            dropped=sample.dropped,
            equal_pi=not np.ptp((sample.sources or (sample,))[0].labeled.pi),
            options=call.option_columns,
            predicted_covariates=[covariate.name for covariate in layout.covariates],
            clusters=min(((way.count, way.occupied) for way in design.ways), default=None),
            absorbed={str(levels.name): len(levels) for levels in sample.absorbed},
            pasted=list(sample.pasted),
            warnings=warn_if_few(fit),
            df_params=fit.sandwich.df if design.is_adjusted else None,
            maxlags=design.maxlags,
            strata=sample.strata,
            first_stage_f=fit.first_stage_f(),
            documents=sample.documents,
            uses_text=any(prediction.column == TEXT for prediction in layout.predictions),
            has_own_effects=fit.sandwich.has_own_effects,
        )

    @property
    def counts(self) -> tuple[int, int]:
        """How many rows could be labelled, and how many are; documents, where the rows are units."""
        return self.documents or (self.nobs, self.n_labeled)

    @property
    def by_class(self) -> bool:
        """Whether every class but the first has its own coefficients."""
        return self.kind == "classes"

    @property
    def hidden_columns(self) -> int:
        """1 if thresholds or fixed effects take the place of the design's constant."""
        return int(self.kind == "ordered" or bool(self.absorbed))

    @property
    def names(self) -> list[str]:
        """The names of the parameters, of one class if each has its own."""
        pairs = zip(self.levels, self.levels[1:], strict=False) if self.kind == "ordered" else ()
        return self.columns[self.hidden_columns :] + [f"{below}/{above}" for below, above in pairs]

    def index(self, names: tuple[str | None, str | None] = ("class", "term")) -> pd.Index:
        """The labels of the flat parameters."""
        if self.by_class:
            return pd.MultiIndex.from_product([self.levels[1:], self.names], names=names)
        return pd.Index(self.names, name=names[1])

    @property
    def offset_columns(self) -> list[str]:
        return [self.options[option] for option in ("offset", "exposure") if option in self.options]

    @property
    def se(self) -> Array:
        return np.sqrt(np.diag(self.covariance))

    @property
    def df(self) -> Array | int:
        """The degrees of freedom of t tests and intervals."""
        return self.df_resid if self.df_params is None else self.df_params

    @property
    def free(self) -> Array:
        """The parameters as the family takes them: `params`, but with thresholds in place of their log gaps."""
        if self.kind != "ordered":
            return self.params
        slopes, first, gaps = np.split(self.params, [len(self.columns) - 1, len(self.columns)])
        return np.concatenate([slopes, np.cumsum([*first, *np.exp(gaps)])])
