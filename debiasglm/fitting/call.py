"""A call of a fitting function, kept so that it can be repeated with other options or saved."""

import copy
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data.source import Source
from debiasglm.errors import QUIET, OptionError, listing, suggestion
from debiasglm.formula.formula import RowNumber
from debiasglm.inference.design import COV_TYPES
from debiasglm.inference.solver import MAXITER
from debiasglm.methods.dsl import DSL
from debiasglm.methods.ppi import PPI
from debiasglm.moments import Family, get_family
from debiasglm.reading import Spec
from debiasglm.reading.chunks import read_variable
from debiasglm.reading.positions import kept_rows
from debiasglm.sample import Layout, Sample
from debiasglm.sample.coding import Coding
from debiasglm.units import read_units, rows_of_units

_BY_ROW = ("labeled", "pi", "cluster", "strata", "weights", "offset", "exposure", "subset", "unit_data", "pi_unit")


@dataclass(frozen=True)
class UsedRows:
    """The rows that a fit kept."""

    frame: pd.DataFrame
    #: The variables that are known on labelled rows only.
    predicted: list[str]
    #: Where they are in the user's table, and how many rows that has.
    positions: Array
    size: int

    def cleaned(self, names: list[str], layout: Layout) -> pd.DataFrame:
        """The frame with some columns as the model reads them."""
        names = [
            name for name in names if self.frame[name].dtype != object or not RowNumber.are(self.frame[name].to_numpy())
        ]
        read = {name: read_variable(self.frame[name], layout.design.formula)[0] for name in names}
        return self.frame.assign(**{name: layout.codings.get(name, Coding(name)).apply(v) for name, v in read.items()})


@dataclass(frozen=True)
class Call:
    """`family` and `q` are as the user gave them."""

    method: PPI | DSL
    spec: Spec
    data: Any
    family: Any
    q: Any
    cov_type: str = "default"
    maxiter: int = MAXITER
    maxlags: int | None = None
    #: The sample, once it has been read, so that a refit need not read it again. Another spec needs another sample.
    sample: Sample | None = field(default=None, repr=False)

    @property
    def option_columns(self) -> dict[str, str]:
        """The column behind each option that the summary names."""
        names = {}
        for option in ("cluster", "weights", "offset", "exposure"):
            if (value := getattr(self.spec, option)) is not None:
                parts = value if isinstance(value, list | tuple) and len(value) <= 2 else [value]
                names[option] = ", ".join(parts) if all(isinstance(part, str) for part in parts) else f"{option}="
        return names

    def read(self) -> tuple[Sample, Family]:
        family = get_family(self.family, self.q)
        if self.sample is not None:
            return self.sample, family
        if self.spec.exposure is not None and not family.has_log_link:
            raise OptionError(
                f"exposure= needs a log link, as family='poisson' or 'gamma' has; {family.name!r} has another. "
                "Use offset= to add a column to the linear predictor."
            )
        return read_units(replace(self.spec, outcome=family.outcome), self.data, family, **vars(self.method)), family

    def read_again(self) -> tuple[Sample, Family]:
        """`read` without the warnings, which the first fit gave and its summary repeats."""
        with QUIET.set(True):
            return self.read()

    def clustered(self, ways: list[Any]) -> Call:
        """This call with other clusters, each way a column's name or a value for every row."""
        return replace(self, spec=replace(self.spec, cluster=ways), sample=None)

    def seeded(self) -> Call:
        """This call with a seed that gives a refit the same folds."""
        if not isinstance(self.method, DSL) or not isinstance(seed := self.method.seed, np.random.Generator | None):
            return self
        return replace(self, method=replace(self.method, seed=int(np.random.default_rng(seed).integers(2**32))))

    def detached(self, sample: Sample) -> Call:
        """This call without the caller's other variables, and untouched by later edits of the table or of arrays."""
        formula, caller = sample.layout.design.formula, self.spec.namespace
        named = {name: caller[name] for name in re.findall(r"\w+", formula.text) if name in caller}
        arrays = {name: copy.copy(caller[name]) for name in formula.variables if name in caller}
        data = self.data.copy(deep=False) if isinstance(self.data, pd.DataFrame) else copy.copy(self.data)
        data = pd.DataFrame(data) if isinstance(data, Mapping) else data
        by_row = {name: copy.copy(getattr(self.spec, name)) for name in _BY_ROW}
        spec = replace(self.spec, namespace=named | arrays, **by_row)
        return replace(self, spec=spec, data=data, sample=sample)

    def used_rows(self, with_others: bool = False) -> UsedRows:
        """Read a table in memory again: the model's columns and, if asked, all the others."""
        spec, data = replace(self.spec, outcome=get_family(self.family, self.q).outcome), self.data
        if spec.unit is not None:
            spec, data = rows_of_units(spec, data)
        source = Source.of(data)
        others = [name for name, count in Counter(source.columns).items() if count == 1 and with_others]
        frame, roles, positions = kept_rows(spec, source, others)
        columns = list(dict.fromkeys(roles.columns + others))
        return UsedRows(frame[columns], list(roles.predicted), positions, source.size or 0)


def covariance_type(name: Any, clustered: bool) -> str:
    """The core's name for a user's `cov_type`."""
    known = {each.lower(): each for each in COV_TYPES} | {"cluster": "default"}
    folded = "default" if name is None else str(name).strip().lower()
    if folded == "cluster" and not clustered:
        raise OptionError("cov_type='cluster' needs the clusters: pass cluster=, or cov_kwds={'groups': ...} to fit().")
    if folded not in known:
        raise OptionError(
            f"cov_type={name!r} is not available: the labels' noise needs a robust covariance. Leave it out for the "
            f"default, or pass one of {listing(COV_TYPES[1:])}.{suggestion(name, [*COV_TYPES, 'cluster'])}"
        )
    return known[folded]
