"""A simulated study, and the textbook model of it with whole matrices, which shares no code with the engine."""

import itertools

import numpy as np
import pandas as pd

N_VISITS = 4


def study(n_subjects=60, seed=0):
    """Unbalanced, with intermittent gaps, sites and plates, and residuals that every structure can partly explain."""
    random = np.random.default_rng(seed)
    attended = random.random((n_subjects, N_VISITS)) < 0.85
    attended[:, 0] |= ~attended.any(axis=1)
    subject, visit = attended.nonzero()
    t = visit + random.uniform(0, 0.6, len(visit))
    lags = abs(np.subtract.outer(range(N_VISITS), range(N_VISITS)))
    noise = random.multivariate_normal(np.zeros(N_VISITS), 0.4**lags, n_subjects, method="cholesky")[attended]
    x, site, plate = random.normal(size=len(t)), subject % 7, random.integers(0, 9, len(t))
    y = 20 + t + 0.5 * x + noise * (1 + 0.1 * visit) + 1.5 * random.normal(size=n_subjects)[subject]
    y += 1.2 * random.normal(size=n_subjects)[subject] * x + 2 * random.normal(size=7)[site]
    y += random.normal(size=9)[plate] + 1.5 * random.normal(size=7)[site] * x
    columns = {"id": [f"s{i}" for i in subject], "visit": visit, "t": t, "x": x, "w": random.uniform(1, 3, len(t))}
    return pd.DataFrame({**columns, "arm": subject % 2, "site": site, "plate": plate, "y": y})


def fixed_design(table):
    return np.column_stack([np.ones(len(table)), table["t"], table["x"], table["arm"]])


class Dense:
    """The model `y ~ t + x + arm + ...` at the natural parameters that a model document reports."""

    def __init__(self, summary):
        self.summary, self.spec = summary, summary.spec
        self.pairs = [
            (effects, a, b)
            for effects in summary.random_effects
            for a, b in itertools.combinations_with_replacement(range(len(effects.terms)), 2)
            if a == b or "||" not in self.spec.formula
        ]
        self.names = [parameter.name for parameter in summary.residual.parameters if parameter.name != "half_life"]
        reported = {parameter.name: parameter.estimate for parameter in summary.residual.parameters}
        entries = [effects.covariance[a][b] for effects, a, b in self.pairs]
        self.theta = np.array([*entries, *map(reported.get, self.names), summary.residual.variance])

    def random(self, table, theta, groups=None):
        total = np.zeros((len(table), len(table)))
        for (effects, a, b), value in zip(self.pairs, theta, strict=False):
            if groups is None or effects.group in groups:
                z = table.assign(Intercept=1.0)[effects.terms].to_numpy()
                product = np.outer(z[:, a], z[:, b])
                total += value * same(table, effects.group) * (product if a == b else product + product.T)
        return total

    def residual(self, table, theta):
        named, kind = dict(zip(self.names, theta[len(self.pairs) :], strict=False)), self.spec.residual.correlation
        function, visit, t = self.spec.residual.variance, table["visit"].to_numpy(), table["t"].to_numpy()

        def between(a, b):
            if a == b:
                return 1.0
            if kind == "antedependence":
                return np.prod([named[f"phi[{k}, {k + 1}]"] for k in range(min(a, b), max(a, b))])
            name = {"toeplitz": f"phi[{abs(a - b)}]", "unstructured": f"phi[{min(a, b)}, {max(a, b)}]"}.get(kind, "phi")
            return named.get(name, 0.0) ** (abs(a - b) if kind == "ar1" else 1)

        correlation = np.array([[between(a, b) for b in range(N_VISITS)] for a in range(N_VISITS)])[
            np.ix_(visit, visit)
        ]
        if kind == "car1":
            correlation = named["phi"] ** abs(t[:, None] - t)
        elif kind in ("independent", "compound_symmetry"):
            correlation = np.where(np.eye(len(t)), 1, named.get("phi", 0))
        sd = np.sqrt([named.get(f"variance_ratio[{level}]", 1.0) for level in range(N_VISITS)])[visit]
        if function and function.form != "per_level":
            v = table[function.of].to_numpy()
            sd = sd * (v if function.form == "power" else np.exp(v)) ** named["delta"]
        return theta[-1] * same(table, "id") * correlation * np.outer(sd, sd)

    def marginal(self, table, theta=None):
        theta = self.theta if theta is None else theta
        return self.random(table, theta) + self.residual(table, theta)

    def solve(self, table, theta=None):
        """The log-likelihood, β and its covariance."""
        X, y, V = fixed_design(table), table["y"].to_numpy(), self.marginal(table, theta)
        WX = np.linalg.solve(V, X)
        covariance = np.linalg.inv(X.T @ WX)
        beta = covariance @ WX.T @ y
        r = y - X @ beta
        deviance = np.linalg.slogdet(V)[1] + r @ np.linalg.solve(V, r) + len(y) * np.log(2 * np.pi)
        if self.spec.method == "reml":
            deviance -= np.linalg.slogdet(2 * np.pi * covariance)[1]
        return -deviance / 2, beta, covariance


def same(table, column):
    values = table[column].to_numpy()
    return values[:, None] == values


def differences(function, point, step):
    """Central differences of an array-valued function, along the first axis."""
    return np.array([(function(point + h) - function(point - h)) / (2 * step) for h in step * np.eye(len(point))])
