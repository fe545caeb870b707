"""What this package adds to the engines' notation: fixest's bars, and aggregates such as `mean(hostile)`."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from debiasglm.errors import OptionError

_QUOTED = re.compile(r"""(['"`])(?:\\.|(?!\1).)*\1""")
_AGGREGATE = re.compile(r"(?<![\w.])(mean|sum)\s*\(")
_ALIAS = re.compile(r"_aggregate_([0-9a-f]+)_")
_COLUMN = re.compile(r"""(?:C\(\s*)?(?:Q\(\s*['"](.+)['"]\s*\)|`(.+)`|([\w.]+))\s*\)?""")
_LAYOUT = "Write 'y ~ x | fixed effects | endogenous ~ instruments', leaving out the parts that you do not need."


@dataclass(frozen=True)
class Parts:
    """A formula cut at its bars."""

    model: str
    #: The columns of each fixed effect; `a^b` has two.
    fixed_effects: tuple[tuple[str, ...], ...] = ()
    endogenous: str = ""
    instruments: str = ""

    @classmethod
    def of(cls, text: str) -> Parts:
        model, *others = _split(text, "|")
        stage = _split(others.pop(), "~") if others and len(_split(others[-1], "~")) > 1 else []
        effects = [effect for part in others for effect in _split(part, "+") if effect != "0"]
        if len(others) > 1 or len(stage) > 2 or not all([*effects, *stage]):
            raise OptionError(f"Cannot read the bars in the formula {text!r}. {_LAYOUT}")
        return cls(model, tuple(tuple(map(_column, _split(effect, "^"))) for effect in effects), *stage)

    @property
    def joined(self) -> str:
        """A formula for the engines, with every term that has a column in the design."""
        return f"{self.model} + ({self.endogenous}) + ({self.instruments})" if self.endogenous else self.model


class Aggregate(NamedTuple):
    """A call such as `mean(topic == "war")`."""

    name: str
    function: str
    argument: str


def aggregates_in(text: str, engine: str = "patsy") -> list[Aggregate]:
    """The distinct bare calls of `mean` and `sum`, named as typed. In an argument, backticks become `Q()`."""
    found = []
    for name in dict.fromkeys(text[span] for span in _aggregate_spans(text)):
        function, _, argument = name[:-1].partition("(")
        argument = without_backticks(argument) if engine == "formulaic" else argument
        found.append(Aggregate(name, function.strip(), argument.strip()))
    return found


def with_aliases(text: str) -> str:
    """Text with each aggregate spelt as an identifier, since formulaic's quoting fails on names that hold quotes."""
    for span in reversed(_aggregate_spans(text)):
        text = f"{text[: span.start]}_aggregate_{text[span].encode().hex()}_{text[span.stop :]}"
    return text


def as_typed(text: str) -> str:
    """The inverse of `with_aliases`."""
    return _ALIAS.sub(lambda alias: bytes.fromhex(alias[1]).decode(), text)


def has_bar(code: str) -> bool:
    return len(_split(code, "|")) > 1


def without_backticks(code: str) -> str:
    return _QUOTED.sub(lambda found: f"Q({found[0][1:-1]!r})" if found[1] == "`" else found[0], code)


def _aggregate_spans(text: str) -> list[slice]:
    code, depths = _scan(text)
    spans: list[slice] = []
    for call in _AGGREGATE.finditer(code):
        ends = (i for i in range(call.end(), len(code)) if depths[i] == depths[call.start()])
        if (not spans or call.start() >= spans[-1].stop) and (end := next(ends, None)):
            spans.append(slice(call.start(), end + 1))
    return spans


def _scan(text: str) -> tuple[str, list[int]]:
    """The text with its quotations blanked, and how many brackets are open after each character."""
    code, depth = _QUOTED.sub(lambda found: " " * len(found[0]), text), 0
    return code, [depth := depth + (character in "([{") - (character in ")]}") for character in code]


def _split(text: str, separator: str) -> list[str]:
    code, depths = _scan(text)
    cuts = [i for i, character in enumerate(code) if character == separator and not depths[i]]
    return [text[start + 1 : stop].strip() for start, stop in pairwise([-1, *cuts, len(text)])]


def _column(effect: str) -> str:
    if not (found := _COLUMN.fullmatch(effect)):
        raise OptionError(
            f"The fixed effect {effect!r} must be a column, or columns joined by '^'. {_LAYOUT} For a logical or, "
            "write I(a | b)."
        )
    return found[1] or found[2] or found[3]
