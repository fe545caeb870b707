"""Documents as TF-IDF rows of hashed words, stems, word pairs and runs of characters.

All of it is arithmetic on code points, so no vocabulary ever exists. scikit-learn's vectorisers make a Python string
of every term, which alone takes longer than a whole fit does here.
"""

import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from debiasglm.arrays import Array
from debiasglm.data.columns import fold

_SPACE, _LETTER, _SIGN = range(3)
_STEM = 4
#: A word longer than this is likely a compound, or a phrase in a script without spaces. Its runs of characters count.
_LONGEST_WORD = 12
_COLUMN_BITS = 20
_BATCH_CHARACTERS = 2**17  # the temporaries then stay in the processor's cache
_BASE = 0x9E3779B97F4A7C15  # odd, so that it has an inverse modulo 2**64


def term_counts(documents: Sequence[str]) -> tuple[sparse.csr_array, Array]:
    """A row of counts for each document, and a fingerprint that ignores letter case and spacing."""
    batch = np.cumsum([len(document) + 1 for document in documents]) // _BATCH_CHARACTERS
    edges = [0, *np.flatnonzero(np.diff(batch)) + 1, len(documents)]
    counts, fingerprints = zip(*(_count(documents[start:end]) for start, end in pairwise(edges)), strict=True)
    return sparse.vstack(counts, format="csr"), np.concatenate(fingerprints)


def tf_idf(counts: sparse.csr_array) -> sparse.csr_array:
    """Rows of unit length, with sublinear counts and without the terms that only one document has."""
    frequency = np.zeros(counts.shape[1], np.int64)
    np.add.at(frequency, counts.indices, 1)
    shared = np.flatnonzero(frequency > 1)
    matrix = counts[:, shared]
    matrix.data = 1 + np.log(matrix.data, dtype=np.float32)
    matrix.data *= (1 + np.log(matrix.shape[0] / frequency[shared])).astype(np.float32)[matrix.indices]
    lengths = np.sqrt(sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape).sum(axis=1))
    matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
    return matrix


def scrambled(hashes: Array) -> Array:
    """Hashes whose every bit depends on all the bits given."""
    hashes = (hashes ^ hashes >> 32) * np.uint64(_BASE)
    return (hashes ^ hashes >> 29) * np.uint64(_BASE)


def _count(documents: Sequence[str]) -> tuple[sparse.csr_array, Array]:
    folded = list(map(fold, documents))
    points = np.frombuffer(f" {' '.join(folded)} ".encode("utf-32-le", "surrogatepass"), np.uint32)
    start, end = _words(points)
    row = np.searchsorted(np.cumsum([len(document) + 1 for document in folded]), start)
    hashed = _SpanHasher(points)

    words = hashed(start, end)
    previous = np.where(np.diff(row, prepend=-1) == 0, np.roll(words, 1), 0)
    pairs = scrambled(words + 3 * previous + 1)
    fingerprints = np.zeros(len(documents), np.uint64)
    np.add.at(fingerprints, row, pairs)

    stemmed = np.flatnonzero(end - start > _STEM)
    runs = np.where(end - start > _LONGEST_WORD, end - start - _STEM + 1, 1)[stemmed]
    word = np.repeat(stemmed, runs)
    first = start[word] + np.arange(len(word)) - np.repeat(np.cumsum(runs) - runs, runs)
    terms = np.concatenate([words, pairs, hashed(first, first + _STEM)])
    return _tallied(np.concatenate([row, row, row[word]]), terms, len(documents)), fingerprints


def _words(points: Array) -> tuple[Array, Array]:
    """Where each word starts and ends. A word is a run of letters, or one sign."""
    present = np.flatnonzero(np.bincount(points))
    kinds = np.zeros(present[-1] + 1, np.uint8)
    kinds[present] = [_kind(chr(point)) for point in present]
    kind = kinds.take(points)
    breaks = (kind[1:] != _LETTER) | (kind[:-1] != _LETTER)
    return np.flatnonzero(breaks & (kind[1:] != _SPACE)) + 1, np.flatnonzero(breaks & (kind[:-1] != _SPACE)) + 1


def _kind(character: str) -> int:
    """Punctuation, emoji, and the wide characters of Chinese, Japanese and Korean, each mean something alone."""
    if character.isspace():
        return _SPACE
    is_letter = unicodedata.category(character)[0] in "LMN" and unicodedata.east_asian_width(character) != "W"
    return _LETTER if is_letter else _SIGN


class _SpanHasher:
    """Rabin and Karp's polynomial hash of any span of a text, from one running sum."""

    def __init__(self, points: Array) -> None:
        self.powers = np.cumprod(np.full(len(points), _BASE, np.uint64))
        self.sums = np.cumulative_sum(points * self.powers, include_initial=True)
        self.unshift = np.uint64(pow(_BASE, -len(points), 2**64))

    def __call__(self, start: Array, end: Array) -> Array:
        return scrambled((self.sums[end] - self.sums[start]) * self.powers[-start] * self.unshift)


def _tallied(row: Array, terms: Array, size: int) -> sparse.csr_array:
    columns = (terms >> 64 - _COLUMN_BITS).astype(np.int64)
    cells, counts = np.unique(row << _COLUMN_BITS | columns, return_counts=True)
    bounds = np.searchsorted(cells, np.arange(size + 1) << _COLUMN_BITS).astype(np.int32)
    indices = (cells & 2**_COLUMN_BITS - 1).astype(np.int32)
    counts = np.minimum(counts, 255).astype(np.uint8)  # a million documents must fit in memory several times over
    return sparse.csr_array((counts, indices, bounds), shape=(size, 2**_COLUMN_BITS))
