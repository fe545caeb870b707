"""From the user's arguments and table to a `Sample`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from debiasglm.data.blocks import Block, block_slices
from debiasglm.errors import DataError, IdentificationError
from debiasglm.reading.audit import Audit, audit
from debiasglm.reading.building import Built, Evaluated
from debiasglm.reading.chunks import Chunk
from debiasglm.reading.classes import FOR_REGRESSION, FOR_SHARES, refuse_unlabeled_classes
from debiasglm.reading.layout import Layout
from debiasglm.reading.outcome import outcome_values
from debiasglm.reading.sample import Sample
from debiasglm.reading.sampling import Sampling
from debiasglm.reading.spec import Spec, column_list
from debiasglm.reading.table import Table
from debiasglm.reading.variables import Variables


def read_sample(spec: Spec, data: Any) -> Sample:
    """Clean, check and encode a table."""
    table = Table.read(spec, data)
    checked = _audited_variables(spec, table)
    variables, sampling, roles = checked.variables, table.sampling, table.roles
    covariates = variables.covariates
    add_constant = bool(roles.absorb) or spec.outcome == "ordered"
    built = Built.of(table, covariates, add_constant, column_list("drop_cols", spec.drop_cols))
    layout = Layout(
        built.design,
        built.basis([covariate.name for covariate in covariates]),
        table.codings | {covariate.name: covariate.coding for covariate in covariates},
        variables.outcome,
        variables.outcome_is_predicted,
        covariates,
        variables.predictions,
    )
    ids = {option: tuple(each.index.rename(each.name) for each in found) for option, found in table.identifiers.items()}
    cluster_count = max(map(len, ids["cluster"]), default=0)

    def blocks(part: Evaluated) -> Iterator[Block]:
        chunk, matrix = part
        whole = _block(chunk, layout, variables, sampling)
        if not layout.outcome_is_predicted:
            whole = replace(whole, y=layout.outcome.encode_true(outcome_values(roles.formula, chunk.variables)))
        shortest = len(chunk) if roles.absorb else cluster_count  # fixed effects are removed over all rows at once
        for rows in block_slices(len(chunk), len(layout.names), shortest):
            yield whole.take(rows, x=layout.known_x(matrix(rows)))

    labeled = replace(
        _block(table.labeled, layout, variables, sampling),
        x=layout.known_x(built.labeled_x),
        y=variables.labels,
        covariates={c.name: c.target.encode_true(table.labeled.truths[c.name]) for c in covariates},
    )
    parts = built.evaluated.split(blocks)
    return Sample(
        layout,
        parts,
        labeled,
        sampling.size,
        table.dropped,
        next(iter(ids["cluster"]), None),
        ids["absorb"],
        checked.pasted,
        ids["cluster"],
        ids["by"],
        sum(map(len, ids["strata"])),
    )


def _audited_variables(spec: Spec, table: Table) -> Audit:
    standard = FOR_SHARES if spec.open_classes else FOR_REGRESSION
    checked = audit(table, Variables.learn(table, spec.outcome, {}), standard)
    if spec.open_classes and any(checked.unlabeled_classes):
        checked = audit(table, Variables.learn(table, spec.outcome, checked.unlabeled_classes[0]), standard)
    for prediction, classes in zip(checked.variables.predictions, checked.unlabeled_classes, strict=True):
        refuse_unlabeled_classes(prediction, {} if spec.open_classes else classes)
    if checked.imbalance:  # only now, because a class without labels is the better explanation
        raise checked.imbalance
    outcome, count = checked.variables.outcome, len(table.labeled)
    if len(outcome.levels) == 1 and not spec.open_classes:
        raise DataError(
            f"The outcome {outcome.name!r} is {outcome.levels[0]!r} on all {count:,} labelled rows, so "
            "nothing can be said of what changes it. Label more rows; draw_sample() favours the rarer class."
        )
    for covariate in checked.variables.covariates:
        if len(covariate.target.levels) == 1:
            raise IdentificationError(
                f"The {count:,} labelled rows are too few to identify the term {covariate.name!r}: it is "
                f"{covariate.target.levels[0]!r} on all of them. Label more rows where it varies, or drop the term."
            )
    return checked


def _block(chunk: Chunk, layout: Layout, variables: Variables, sampling: Sampling) -> Block:
    """A chunk as a block that still lacks its design and its outcome."""
    options = chunk.options
    offset = options.get("offset")
    if "exposure" in options:
        offset = np.log(options["exposure"]) + options.get("offset", 0)
    shared = layout.predicted_design.variables if layout.covariates else []
    return Block(
        x=np.empty((len(chunk), 0)),
        y=None,
        labeled=chunk.labeled,
        pi=sampling.pi(chunk),
        weight=options.get("weights", np.broadcast_to(1.0, len(chunk))),
        evidence=variables.evidence(variables.answers(chunk)),
        offset=None if offset is None else offset[:, None],
        cluster=next(iter(options["cluster"]), None),
        clusters=options["cluster"],
        absorbed=options["absorb"],
        groups=options["by"],
        stratum=next(iter(options["strata"]), None),
        companions={name: values for name, values in chunk.complete.items() if name in shared},
    )
