"""The three ways to feed a regressor, and least squares in exact arithmetic to compare with."""

import mpmath
import numpy as np

import online_mom as om


def textbook(template):
    """The libraries that these fits are compared with take events as independent."""
    if hasattr(template, "template"):
        return template.clone({"template": textbook(template.template)})
    return template.clone({"independent": True})


def by_batch(template, columns, y, w=None):
    model = textbook(template)
    model.learn_many(columns, y, w)
    return model


def by_event(template, columns, y, w=None):
    model = textbook(template)
    columns = {name: np.asarray(column) for name, column in columns.items()}
    for i, target in enumerate(y):
        model.learn_one({k: c[i] for k, c in columns.items()}, target, 1.0 if w is None else w[i])
    return model


def by_merge(template, columns, y, w=None):
    """Seven shuffled shards of unequal size, one empty, each with its own order of columns."""
    rng, y = np.random.default_rng(0), np.asarray(y)
    cuts = (len(y) * np.array([0.02, 0.02, 0.1, 0.4, 0.5, 0.85])).astype(int)
    names, shards = list(columns), []
    for rows in np.split(rng.permutation(len(y)), cuts):
        part = {names[k]: np.asarray(columns[names[k]])[rows] for k in rng.permutation(len(names))}
        shards.append(by_batch(template, part, y[rows], None if w is None else w[rows]))
    return om.merge(shards)


WAYS = [by_event, by_batch, by_merge]


def exact_fit(columns, y):
    """The intercept and slopes, their classical errors and their HC1 errors, each by name."""
    with mpmath.workdps(120):
        x = mpmath.matrix(np.column_stack([np.ones(len(y)), *columns.values()]).tolist())
        target, dof = mpmath.matrix(list(y)), x.rows - x.cols
        bread = (x.T * x) ** -1
        influence = bread * x.T
        beta = influence * target
        residuals = list(target - x * beta)
        noise = sum(e * e for e in residuals) / dof
        classical = [mpmath.sqrt(noise * bread[k, k]) for k in range(x.cols)]
        robust = [
            mpmath.norm([influence[k, i] * e for i, e in enumerate(residuals)])
            * mpmath.sqrt(mpmath.mpf(x.rows) / dof)
            for k in range(x.cols)
        ]
    names = ["intercept", *columns]
    return [dict(zip(names, map(float, v), strict=True)) for v in (beta, classical, robust)]
