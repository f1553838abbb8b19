"""Plain versions of the research types. Each gives what a matrix decodes to."""

import numpy as np
from sklearn.cluster import KMeans


def groups_of(matrix, size):
    padded = np.pad(matrix.astype(float), ((0, 0), (0, -matrix.shape[1] % size)))
    return padded.reshape(-1, size)


def matrix_of(groups, like):
    return groups.reshape(len(like), -1)[:, : like.shape[1]]


def scaled(groups, scales):
    return groups / np.where(scales == 0, 1, scales)


def rounded(matrix, size, levels):
    """To the nearest of ascending `levels`, with each group's largest magnitude at the last."""
    groups = groups_of(matrix, size)
    scales = np.abs(groups).max(1, keepdims=True) / levels[-1]
    nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, scaled(groups, scales))
    return matrix_of(levels[nearest] * scales, matrix)


def fp6(matrix, mantissa_bits, group_size=32):
    exponent, mantissa = np.divmod(np.arange(32), 2**mantissa_bits)
    levels = (mantissa / 2**mantissa_bits + (exponent > 0)) * 2.0 ** np.maximum(exponent, 1)
    return rounded(matrix, group_size, np.concatenate([-levels[:0:-1], levels]))


def clustered(groups, scales, entries, length):
    points = groups.reshape(-1, length)
    weights = np.repeat(scales**2 / np.mean(scales**2), groups.shape[1] // length)
    fit = KMeans(entries, n_init=1, random_state=0).fit(points, sample_weight=weights)
    return fit.cluster_centers_[fit.labels_].reshape(groups.shape)


def codebook(matrix, group_size=64, levels=1):
    groups = groups_of(matrix, group_size)
    scales = np.take_along_axis(groups, np.abs(groups).argmax(1, keepdims=True), 1)
    total = np.zeros_like(groups)
    for _ in range(levels):
        total += clustered(scaled(groups, scales) - total, scales, 16, 1)
    return matrix_of(total * scales, matrix)


def vq(matrix, group_size=64):
    groups = groups_of(matrix, group_size)
    scales = np.sqrt(np.square(groups).mean(1, keepdims=True))
    return matrix_of(clustered(scaled(groups, scales), scales, 256, 4) * scales, matrix)


def largest(matrix, count):
    mask = np.zeros(matrix.size, bool)
    mask[np.argsort(-np.abs(matrix), axis=None, kind="stable")[:count]] = True
    return mask.reshape(matrix.shape)


def outlier(matrix, group_size=64, ratio=0.01):
    apart = largest(matrix, round(ratio * matrix.size))
    return np.where(apart, matrix, rounded(matrix * ~apart, group_size, np.arange(-7.0, 8)))


def prune(matrix, ratio=0.5):
    return matrix * largest(matrix, matrix.size - round(ratio * matrix.size))


REFERENCES = {
    "fp6_e2m3": lambda matrix, **options: fp6(matrix, 3, **options),
    "fp6_e3m2": lambda matrix, **options: fp6(matrix, 2, **options),
    "codebook": codebook,
    "vq": vq,
    "outlier": outlier,
    "prune": prune,
}
