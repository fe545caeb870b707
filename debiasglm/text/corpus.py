"""What `text=` holds, as a matrix with a row for each distinct document."""

import hashlib
from collections.abc import Buffer, Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from debiasglm.arrays import Array
from debiasglm.errors import DataError, OptionError, listing
from debiasglm.text.terms import scrambled, term_counts, tf_idf

type Matrix = Array | sparse.csr_array


class Memory:
    """The last few results, by a digest of their input. Threads that race compute the same value twice."""

    def __init__(self, size: int) -> None:
        self._slot: Callable[[bytes], list[Any]] = lru_cache(size)(lambda key: [])

    def recall[T](self, key: bytes, compute: Callable[[], T]) -> T:
        slot = self._slot(key)
        if not slot:
            slot.append(compute())
        return slot[0]


_CORPORA = Memory(2)


@dataclass(frozen=True, eq=False)
class Corpus:
    """Distinct documents, in an order that looks random and that the order of the table's rows cannot change."""

    matrix: Matrix = field(repr=False)
    #: Each row's document: a row of `matrix`.
    document: Array
    key: bytes

    @classmethod
    def of(cls, text: Any, rows: Array | slice = slice(None)) -> Corpus:
        """Read the given rows of a sequence of documents, or of a dense or sparse matrix of embeddings."""
        values = as_rows(text)[rows]
        if values.ndim == 1:
            documents = _documents(values)
            key = digest(_encoded(documents))
            return _CORPORA.recall(key, lambda: cls._of_documents(documents, key))
        parts = [values] if isinstance(values, np.ndarray) else [values.data, values.indices, values.indptr]
        key = digest([f"{values.shape}{values.dtype}".encode(), *map(np.ascontiguousarray, parts)])
        return _CORPORA.recall(key, lambda: cls._of_embeddings(values, key))

    @classmethod
    def _of_documents(cls, documents: list[str], key: bytes) -> Corpus:
        counts, fingerprints = term_counts(documents)
        _, first, document = np.unique(fingerprints, return_index=True, return_inverse=True)
        counts = counts[first]
        return cls(tf_idf(counts), document, key)

    @classmethod
    def _of_embeddings(cls, values: Matrix, key: bytes) -> Corpus:
        _, first, document = np.unique(_fingerprints(values), return_index=True, return_inverse=True)
        return cls(_standardised(values[first]), document, key)


def digest(parts: Iterable[Buffer]) -> bytes:
    running = hashlib.sha256()
    for part in parts:
        running.update(part)
    return running.digest()


def as_rows(text: Any) -> Matrix:
    """Documents as a vector of objects, or embeddings as a matrix of floats."""
    if sparse.issparse(text) and text.ndim == 2:
        return sparse.csr_array(text, dtype=float)
    is_listed = isinstance(text, list | tuple)  # NumPy would pad every string to the length of the longest
    values: Array = np.fromiter(text, object, len(text)) if is_listed else np.asarray(text)
    if values.ndim == 2 and values.shape[1] == 1 and values.dtype.kind not in "biuf":
        values = values[:, 0]
    if values.ndim == 1 and values.dtype == object and np.ndim(next(iter(values[pd.notna(values)]), "")) == 1:
        values = _stacked(values)
    if values.ndim == 1:
        return values
    if values.ndim != 2 or not values.shape[1]:
        raise OptionError(
            f"text= takes a column's name, a document for each row, or a matrix of embeddings with a row for each "
            f"row. It was given {type(text).__name__}{f' of shape {values.shape}' if values.ndim else ''}."
        )
    try:
        return (
            values if values.dtype in (np.float32, float) else np.where(pd.isna(values), np.nan, values).astype(float)
        )
    except (TypeError, ValueError) as error:
        raise DataError(
            "text= has several columns, so it must hold numbers. Join several columns of text into one, "
            'as in df["title"] + " " + df["body"].'
        ) from error


def _stacked(cells: Array) -> Array:
    """A column whose cells are embeddings, as a matrix."""
    present = pd.notna(cells)
    try:
        vectors = np.array(list(cells[present]), float)
    except (TypeError, ValueError) as error:
        raise DataError(
            "text= holds lists, so they must be embeddings: numbers, and equally many in each. "
            'Join lists of words into documents, as in df["tokens"].str.join(" ").'
        ) from error
    matrix = np.full((len(cells), vectors.shape[1]), np.nan)
    matrix[present] = vectors
    return matrix


def _documents(values: Array) -> list[str]:
    """A missing document is an empty one, and a number among documents is its digits."""
    missing = pd.isna(values)
    if not missing.all() and not any(isinstance(value, str | bytes) for value in values):
        raise DataError(
            f"text= must hold documents or a matrix of embeddings, but it holds {listing(values[~missing], 3)}. "
            "Pass a single column of numbers as features=."
        )
    return [
        "" if gap else value.decode(errors="replace") if isinstance(value, bytes) else str(value)
        for value, gap in zip(values.tolist(), missing.tolist(), strict=True)
    ]


def _encoded(documents: list[str]) -> Iterable[bytes]:
    """Each document and then a byte that UTF-8 never uses."""
    return (document.encode(errors="surrogatepass") + b"\xff" for document in documents)


def _fingerprints(values: Matrix) -> Array:
    """A hash of each row's bits. Sums of integers are exact, so equal rows agree wherever they stand."""
    salts = scrambled(np.arange(1, values.shape[1] + 1, dtype=np.uint64))
    if isinstance(values, np.ndarray):
        blocks = np.array_split(values, 1 + values.size // 2**16)
        return np.concatenate([_hashed(block) @ salts for block in blocks])
    return sparse.csr_array((_hashed(values.data), values.indices, values.indptr), values.shape) @ salts


def _hashed(numbers: Array) -> Array:
    return scrambled(np.where(np.isnan(numbers), 0, numbers + 0.0).astype(float).view(np.uint64))


def _standardised(matrix: Matrix) -> Matrix:
    """One scale for all columns, which keeps the embedding's geometry. A gap says nothing. Works in place."""
    cells = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if np.isinf(cells).any():
        raise DataError("text= has infinite values. Correct them, or set those rows to NaN.")
    gaps = np.isnan(cells)
    cells[gaps] = 0
    if isinstance(matrix, np.ndarray):
        matrix -= matrix.sum(axis=0, dtype=float) / np.maximum(len(matrix) - gaps.sum(axis=0), 1)
        matrix[gaps] = 0
    else:
        matrix = matrix[:, np.unique(matrix.indices)]  # hashed features leave most columns empty
        cells = matrix.data
    cells /= np.sqrt(np.einsum("i,i->", cells.ravel(), cells.ravel(), dtype=float) / matrix.shape[0]) or 1
    return matrix
