"""What every model of the true values offers, and the simplest one: the predictions as they are."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from debiasglm.arrays import Array
from debiasglm.moments import Rows
from debiasglm.sample import Block, Codebook, Layout


@dataclass(frozen=True)
class Scenario:
    """One version of a block's rows, with each row's chance of it and the plain values of its predicted covariates."""

    chance: Array | float
    rows: Rows
    covariates: dict[str, Array]


class LabelModel(ABC):
    """A distribution for the predicted variables of each row. A wrong one costs precision, and adds no bias."""

    layout: Layout

    @abstractmethod
    def scenarios(self, block: Block, for_variance: bool = False) -> Iterator[Scenario]:
        """Versions of the rows that give the expected score or, at more cost, its variance too."""

    def held_out(self) -> LabelModel:
        """The model as each labelled row would see it without its own label. It serves those rows only."""
        return self

    def stand_in(self, block: Block) -> list[Rows]:
        """Rows whose scores add up to the expected score."""
        return [scenario.rows.times(scenario.chance) for scenario in self.scenarios(block)]


@dataclass(frozen=True)
class PlugIn(LabelModel):
    """Each main prediction in place of its true value."""

    layout: Layout

    @staticmethod
    def is_possible(layout: Layout) -> bool:
        """Whether every predicted variable has a main prediction on its own scale."""
        positions = map(layout.main_prediction, layout.targets)
        return all(position is not None and layout.predictions[position].on_scale for position in positions)

    def scenarios(self, block: Block, for_variance: bool = False) -> Iterator[Scenario]:
        layout = self.layout

        def guess(target: Codebook) -> Array:
            position = layout.main_prediction(target)
            assert position is not None
            return layout.predictions[position].filled(block.evidence[position])

        plain = {covariate.name: covariate.plain(guess(covariate.target)) for covariate in layout.covariates}
        y = guess(layout.outcome) if layout.outcome_is_predicted else block.y
        assert y is not None
        yield Scenario(1.0, Rows(layout.x_given(block, plain), y, block.weight, block.offset), plain)


def true_values(layout: Layout, labeled: Block, target: Codebook) -> Array:
    """The encoded labels of one variable."""
    values = labeled.y if target is layout.outcome else labeled.covariates[target.name]
    assert values is not None
    return values


def true_rows(layout: Layout, labeled: Block) -> Rows:
    return Rows(layout.true_x(labeled), true_values(layout, labeled, layout.outcome), labeled.weight, labeled.offset)
