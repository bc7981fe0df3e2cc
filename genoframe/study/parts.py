"""The checks of a study of several assays, each of which is judged as it would be alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..assays.protocol import Assay, assay_named
from ..base.arrays import Array, column_means
from ..data.multi_assay import assay_columns, own_features
from ..matrix.protocol import Matrix
from .repeats import repeated_samples
from .roles import Roles
from .similarity import merged, profile_width

FEWEST_COMPARED = 4


class Part(NamedTuple):
    """One of a study's assays, with the samples that have it. A study of a single assay is one part, with no name."""

    name: str
    assay: Assay
    features: pa.Table
    rows: Array
    matrix: Matrix
    cohorts: list[Array]
    """The rows of `matrix` in each cohort."""
    profiles: Array


def parts_of(matrix: Matrix, features: pa.Table, assay: Assay, roles: Roles, scale: str | None) -> list[Part]:
    """A Part for each assay that enough samples have. `matrix` has a row for each of the study's samples."""
    parts = []
    for name, own_assay, own, rows, values in _split(matrix, features, assay):
        cohorts = list(roles.take(rows).cohorts.values())
        profiles = own_assay.profiles(values, profile_width(len(rows)), cohorts, scale)
        parts.append(Part(name, own_assay, own, rows, values, cohorts, profiles))
    return parts


def _split(matrix: Matrix, features: pa.Table, assay: Assay) -> Iterator[tuple[str, Assay, pa.Table, Array, Matrix]]:
    """Each assay's name, type, features, rows and values, if enough samples have it to be compared."""
    if not (assays := assay_columns(features)):
        yield "", assay, features, np.arange(len(matrix)), matrix
    for name, columns in assays.items():
        values, own = matrix.take(columns=columns), features.take(columns)
        rows = np.flatnonzero(availability(matrix, {name: columns})[:, 0])
        if len(rows) >= FEWEST_COMPARED:
            yield name, assay_named(own["assay_type"][0].as_py()), own_features(own), rows, values.take(rows)


def availability(matrix: Matrix, assays: dict[str, Array]) -> Array:
    """For each sample and assay, whether the sample has any value of it."""
    found = np.zeros((len(matrix), len(assays)), bool)
    for number, columns in enumerate(assays.values()):
        for rows, _, values in matrix.take(columns=columns).blocks():
            found[rows, number] |= ~np.isnan(values).all(axis=1)
    return found


def joint_profiles(parts: list[Part], n_samples: int) -> Array:
    """The profiles of all parts side by side, each with the same total variance."""
    if len(parts) == 1 and len(parts[0].rows) == n_samples:
        return parts[0].profiles
    blocks = [np.empty((n_samples, 0), np.float32)]
    for part in parts:
        total_variance = column_means(part.profiles**2).sum()
        block = np.full((n_samples, part.profiles.shape[1]), np.nan, np.float32)
        block[part.rows] = part.profiles / np.sqrt(max(total_variance, 1e-30))
        blocks.append(block)
    return np.hstack(blocks)


def among_all(part: Part, codes: Array, n_samples: int) -> Array:
    """Codes of the part's samples as codes of all, in which each of the others is alone."""
    found: Array = np.arange(n_samples) + codes.max(initial=0) + 1
    found[part.rows] = codes
    return found


def repeats_in_any(parts: list[Part], n_samples: int) -> tuple[Array, Array]:
    """Codes that join the copies, and the replicates, that any assay shows."""
    copies, replicates = [np.arange(n_samples)], [np.arange(n_samples)]
    for part in parts:
        # Only measurements that are noisy differ in spread between cohorts.
        cohorts = part.cohorts if part.assay.has_replicates else []
        own_copies, own_replicates = repeated_samples(part.profiles, part.assay, cohorts)
        copies.append(among_all(part, own_copies, n_samples))
        replicates.append(among_all(part, own_replicates, n_samples))
    return merged(*copies), merged(*replicates)
