"""From the user's arguments and table to a `Sample`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from debiasglm.data.blocks import Block, block_slices
from debiasglm.formula.design import Matrix
from debiasglm.reading import audit
from debiasglm.reading.chunks import Chunk
from debiasglm.reading.matrices import learn_layout
from debiasglm.reading.outcome import outcome_values
from debiasglm.reading.sampling import Sampling
from debiasglm.reading.spec import Spec
from debiasglm.reading.table import Table
from debiasglm.reading.variables import Variables
from debiasglm.sample import Layout, Sample


def read_sample(spec: Spec, data: Any) -> Sample:
    """Clean, check and encode a table."""
    table = Table.read(spec, data)
    roles, sampling, footprint = table.roles, table.sampling, table.census.footprint
    variables = Variables.learn(table, spec)
    chunks = table.chunks.map(variables.decoded).cached(footprint + 8 * sampling.size * len(variables.predictions))
    table = replace(table, chunks=chunks, labeled=variables.decoded(table.labeled))
    if sampling.labeled and not spec.open_classes:
        audit.refuse_constant(variables, sampling.labeled)
    variables = audit.audit(table, variables, spec.vetted)
    layout, matrices, labeled_x = learn_layout(spec, table, variables)
    ids = {option: tuple(each.index.rename(each.name) for each in found) for option, found in table.identifiers.items()}
    cluster_count = max(map(len, ids["cluster"]), default=0)

    def blocks(part: tuple[Chunk, Matrix]) -> Iterator[Block]:
        chunk, matrix = part
        whole = _block(chunk, layout, sampling)
        if not layout.outcome_is_predicted:
            whole = replace(whole, y=layout.outcome.encode_true(outcome_values(roles.formula, chunk.variables)))
        shortest = len(chunk) if roles.absorb else cluster_count  # fixed effects are removed over all rows at once
        for rows in block_slices(len(chunk), len(layout.names), shortest):
            yield whole.take(rows, x=layout.known_x(matrix(rows)))

    labeled = replace(
        _block(table.labeled, layout, sampling),
        x=layout.known_x(labeled_x),
        y=variables.labels[layout.outcome.name],
        covariates={covariate.name: variables.labels[covariate.name] for covariate in layout.covariates},
    )
    width = labeled.x.shape[1] + sum(each.shape[1] for each in labeled.evidence) + len(roles.options)
    return Sample(
        layout,
        matrices.split(blocks).cached(8 * sampling.size * width + footprint * bool(labeled.companions)),
        labeled if sampling.labeled else labeled.take(slice(0)),
        sampling.size,
        table.census.dropped,
        absorbed=ids["absorb"],
        pasted=audit.pasted(table, variables) if 0 < sampling.labeled < sampling.size else (),
        cluster_ids=ids["cluster"],
        groups=ids["by"],
        strata=sum(map(len, ids["strata"])),
    )


def _block(chunk: Chunk, layout: Layout, sampling: Sampling) -> Block:
    """A chunk as a block that still lacks its design and its outcome."""
    options = chunk.options
    offset = options.get("offset")
    if "exposure" in options:
        offset = np.log(options["exposure"]) + options.get("offset", 0)
    return Block(
        x=np.empty((len(chunk), 0)),
        y=None,
        labeled=chunk.labeled,
        pi=sampling.pi(chunk),
        weight=options.get("weights", np.broadcast_to(1.0, len(chunk))),
        evidence=tuple(p.encode(decoded) for p, decoded in zip(layout.predictions, chunk.decoded, strict=True)),
        offset=None if offset is None else offset[:, None],
        clusters=options["cluster"],
        absorbed=options["absorb"],
        groups=options["by"],
        stratum=next(iter(options["strata"]), None),
        companions={name: chunk.complete[name] for name in layout.companions},
    )
