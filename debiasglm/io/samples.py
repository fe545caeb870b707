"""A fitted `Sample` as numbers and codes. Ids become positions, answers their meaning, and text what was computed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from debiasglm.arrays import Array
from debiasglm.data import columns
from debiasglm.data.blocks import Block, spans
from debiasglm.data.codebook import Codebook, to_plain
from debiasglm.data.partitions import Partitions
from debiasglm.errors import DataError, DebiasError, OptionError, rows
from debiasglm.fitting.call import Call, UsedRows
from debiasglm.formula.design import Design
from debiasglm.formula.expressions import INDEX
from debiasglm.formula.formula import Formula, RowNumber
from debiasglm.io.plain import freeze, freeze_column, thaw, thaw_column
from debiasglm.sample import Layout, Prediction, Sample
from debiasglm.sample.coding import Coding
from debiasglm.sample.covariates import Covariate

type Plain = dict[str, Any]

_IDS = ("absorbed", "cluster_ids", "groups")
_WIDE = 20  # from this many columns, a design of plain variables is built again instead of being stored
_OTHER = "(other)"


def sample_to_plain(sample: Sample, call: Call) -> Plain:
    layout, blocks = sample.layout, list(sample.blocks)
    used = call.used_rows()
    frame = _model_columns(used, sample, call)
    variables, tabulated = _without_text(frame, layout)
    is_rebuilt = len(layout.names) > _WIDE and not layout.design.has_transforms
    index = pd.RangeIndex(len(frame)) if sample.documents else frame.index  # that of units is their ids
    others = {name: value for name, value in vars(sample).items() if name not in ("layout", "blocks", "sources", *_IDS)}
    return {
        "layout": freeze(_layout_to_plain(layout)),
        "blocks": freeze([_packed(replace(block, x=block.x[:, :0]) if is_rebuilt else block) for block in blocks]),
        "ids": {option: [(str(ids.name), len(ids)) for ids in getattr(sample, option)] for option in _IDS},
        "others": freeze(_packed(others)),
        "columns": {name: None if values is None else freeze_column(values) for name, values in variables.items()},
        "tabulated": {code: freeze_column(values) for code, values in tabulated.items()},
        # Any other index is a column that the model did not use.
        "index": index.to_numpy() if index.dtype == "int64" and not index.equals(pd.RangeIndex(len(index))) else None,
        "predicted": used.predicted,
    }


def _model_columns(used: UsedRows, sample: Sample, call: Call) -> pd.DataFrame:
    """The formula's variables as the model reads them, with the offsets. True values are known on labelled rows."""
    layout, formula = sample.layout, sample.layout.design.formula
    offsets = [name for option, name in call.option_columns.items() if option in ("offset", "exposure")]
    names = [name for name in dict.fromkeys([*formula.variables, *offsets]) if name not in used.predicted]
    frame = used.cleaned(names, layout)[names]
    labeled = sample.labeled_mask()
    known: Plain = {c.name: (c.target, sample.labeled.covariates[c.name]) for c in layout.covariates}
    known.setdefault(formula.outcome.variable or "", (layout.outcome, sample.labeled.y))
    for name in used.predicted:
        if used.frame[name].dtype.kind in "biuf" or name not in known:
            frame[name] = pd.to_numeric(used.frame[name], errors="coerce").where(labeled)
            continue
        (target, encoded), plain = known[name], np.full(len(frame), np.nan)
        plain[labeled] = to_plain(encoded)
        frame[name] = (
            pd.Categorical.from_codes(np.nan_to_num(plain, nan=-1).astype(int), target.levels)
            if target.discrete
            else plain
        )
    return frame


def _without_text(frame: pd.DataFrame, layout: Layout) -> tuple[Plain, Plain]:
    """The columns, with None for text and dates that name no term; and the values of the factors that read those."""
    formula, kept = layout.design.formula, dict(frame.items())
    given: Plain = {INDEX: frame.index}
    for name, column in kept.items():
        given[name] = column.to_numpy() if column.dtype == object or column.dtype.kind in "biuf" else column.array
    predicted = [target.name for target in layout.targets] + [formula.outcome.inside_c] * layout.outcome_is_predicted
    for name, column in frame.items():
        is_level = formula.stands_alone(name) or (name == formula.outcome.variable and layout.outcome.discrete)
        if column.dtype.kind not in "biuf" and not is_level and name not in predicted:
            kept[name] = _masked(name, given, formula)
    hidden = {name for name, column in kept.items() if column is None}
    factors = [f for f in formula.factors if (names := formula.variables_of(f)) and hidden.issuperset(names)]
    values = {factor.code: formula.value_of(factor, given) for factor in factors}
    return kept, {code: np.asarray(v, float) if np.ndim(v) == 2 else _used(pd.Series(v)) for code, v in values.items()}


def _used(column: pd.Series) -> pd.Series:
    return column.cat.remove_unused_categories() if column.dtype == "category" else column


def _masked(name: str, given: Plain, formula: Formula) -> pd.Series | None:
    """Just the words that the formula quotes, if the terms need no more, as `I(party == "Green")` does not."""
    column = pd.Series(given[name], dtype=object)
    if not (is_quoted := column.isin(formula.strings)).any():
        return None
    masked = given | {name: column.where(is_quoted, _OTHER).to_numpy()}
    try:
        factors = [factor for factor in formula.factors if name in factor.names]
        if all(np.array_equal(formula.value_of(f, given), formula.value_of(f, masked)) for f in factors):
            return pd.Series(masked[name], dtype=object)
    except DebiasError:
        pass
    return None


def _layout_to_plain(layout: Layout) -> Plain:
    def prediction(p: Prediction) -> Plain:
        target = next((place for place, each in enumerate(layout.targets) if each is p.target), None)
        kept = {name: value for name, value in vars(p).items() if name not in ("decoder", "commonest")}
        return kept | {"target": target, "words": tuple(range(len(p.words)))}

    def codebook(c: Codebook) -> tuple[Any, ...]:
        return c.name, c.kind, c.levels, c.zero_or_one

    return {
        "basis": layout.basis,
        "outcome": codebook(layout.outcome),
        "outcome_is_predicted": layout.outcome_is_predicted,
        "covariates": [(codebook(c.target), c.bounds, c.bounded) for c in layout.covariates],
        "predictions": list(map(prediction, layout.predictions)),
    }


def _layout_from_plain(plain: Plain, design: Design, codings: dict[str, Coding]) -> Layout:
    covariates = tuple(Covariate(Codebook(*book), codings[book[0]], *rest) for book, *rest in plain["covariates"])
    outcome = Codebook(*plain["outcome"])
    layout = Layout(design, plain["basis"], codings, outcome, plain["outcome_is_predicted"], covariates, ())
    targets = dict(enumerate(layout.targets))
    predictions = (Prediction(**p | {"target": targets.get(p["target"])}) for p in plain["predictions"])
    return replace(layout, predictions=tuple(predictions))


def _packed(value: Any) -> Any:
    """Blocks as dicts without their companions, and indicators and small whole numbers in a quarter of the space."""
    if isinstance(value, Block):
        return {"block": _packed({k: v for k, v in vars(value).items() if k != "companions"})}
    if isinstance(value, dict | tuple):
        return {k: _packed(v) for k, v in value.items()} if isinstance(value, dict) else tuple(map(_packed, value))
    if isinstance(value, np.ndarray):
        with np.errstate(over="ignore"):
            is_short = value.dtype == float and np.array_equal(value.astype(np.float16), value, equal_nan=True)
        return value.astype(np.float16 if is_short else value.dtype)  # a copy, so no larger array comes with it
    return value


def _unpacked(value: Any) -> Any:
    if isinstance(value, dict) and isinstance(value.get("block"), dict):
        return Block(**_unpacked(value["block"]))
    if isinstance(value, dict | tuple):
        return {k: _unpacked(v) for k, v in value.items()} if isinstance(value, dict) else tuple(map(_unpacked, value))
    return value.astype(float) if getattr(value, "dtype", None) == np.float16 else value


def sample_from_plain(plain: Plain, design: Design, codings: dict[str, Coding]) -> tuple[Sample, UsedRows]:
    """The sample, and its rows' variables."""
    layout, others = _layout_from_plain(thaw(plain["layout"]), design, codings), thaw(plain["others"])
    size, formula = others["nobs"], design.formula
    formula.tabulated |= {code: thaw_column(values) for code, values in plain["tabulated"].items()}
    variables = {name: RowNumber.up_to(size) if v is None else thaw_column(v) for name, v in plain["columns"].items()}
    blocks = list(map(_unpacked, thaw(plain["blocks"])))
    if not blocks[0].x.shape[1]:
        matrix = design.evaluate(variables | {c.name: c.column(np.zeros(size)) for c in layout.covariates}, size)
        places = zip(blocks, spans(map(len, blocks)), strict=True)
        blocks = [replace(block, x=layout.known_x(matrix(span))) for block, span in places]
    ids: Plain = {
        option: tuple(pd.RangeIndex(n, name=name) for name, n in each) for option, each in plain["ids"].items()
    }
    sample = Sample(layout, Partitions(blocks), **_unpacked(others), **ids)
    sample = sample.with_companions({name: variables[name] for name in layout.companions})
    frame = pd.DataFrame(variables, range(size) if plain["index"] is None else plain["index"], copy=False)
    return sample, UsedRows(frame, plain["predicted"], np.arange(size), size)


@dataclass(frozen=True, kw_only=True)
class SavedCall(Call):
    """A call whose table is gone. It can be repeated with other options, and with other clusters."""

    sample: Sample
    rows: UsedRows
    #: The columns behind the options of the first call.
    options: dict[str, str]

    @property
    def option_columns(self) -> dict[str, str]:
        return self.options | super().option_columns

    def clustered(self, ways: list[Any]) -> Call:
        if len(ways) > 2:
            raise OptionError(f"cluster= takes one or two columns, not {len(ways)}.")
        codes, names = tuple(map(self._codes, ways)), (way if isinstance(way, str) else "cluster=" for way in ways)
        ids = tuple(pd.RangeIndex(each.max() + 1, name=name) for name, each in zip(names, codes, strict=True))
        return replace(super().clustered(ways), sample=self.sample.with_clusters(codes, ids))

    def _codes(self, groups: Any) -> Array:
        """The codes of an array of clusters, or of a saved column."""
        sample, frame = self.sample, self.rows.frame
        if isinstance(groups, str):
            for place, ids in enumerate(sample.cluster_ids + sample.absorbed):
                if ids.name == groups:
                    return np.concatenate([(block.clusters + block.absorbed)[place] for block in sample.blocks])
            if groups not in frame or not sample.layout.design.formula.stands_alone(groups):
                raise OptionError(f"The saved result does not hold the column {groups!r}. Pass its values instead.")
            groups = frame[groups]
        else:
            groups = columns.by_index(groups, frame.index)
        values, gaps = columns.clean(pd.Series(groups))
        if gaps.any():
            raise DataError(f"The clusters are missing on {rows(gaps.sum())} of the saved result.")
        return np.asarray(pd.factorize(values, sort=True)[0])

    def used_rows(self, with_others: bool = False) -> UsedRows:
        return self.rows
