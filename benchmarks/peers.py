"""Other packages, timed from a table in memory to a fitted model."""

import subprocess
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchmarks.timing import settled_time

Fit = Callable[[], float]
"""Fits the model and returns its log-likelihood."""


def _mixedlm(table: pd.DataFrame, formula: str) -> Fit:
    import mixedlm

    return lambda: float(mixedlm.lmer(formula, table).logLik())


def _mixedlm_binomial(table: pd.DataFrame, formula: str) -> Fit:
    import mixedlm

    return lambda: float(mixedlm.glmer(formula, table, family=mixedlm.families.Binomial()).logLik())


def _lme_python(table: pd.DataFrame, formula: str) -> Fit:
    import lme_python
    import polars

    frame = polars.from_pandas(table)
    return lambda: float(lme_python.lmer(formula, data=frame, reml=True).log_likelihood)


def _mixedlm_rs(table: pd.DataFrame, formula: str) -> Fit:
    import mixedlm_rs

    fixed = formula.removesuffix(" + (t | id)")
    return lambda: float(mixedlm_rs.mixedlm(fixed, table, groups="id", re_formula="~t").fit().llf)


def _looped(peer: Callable[[pd.DataFrame, str], Fit]) -> Callable[[pd.DataFrame, str], Fit]:
    def loop(table: pd.DataFrame, formula: str) -> Fit:
        return lambda: sum(peer(part, formula)() for _, part in table.dropna().groupby("analyte"))

    return loop


PYTHON_PEERS = {
    "mixedlm": _mixedlm,
    "mixedlm-binomial": _mixedlm_binomial,
    "mixedlm-loop": _looped(_mixedlm),
    "mixedlm-rs": _mixedlm_rs,
    "lme-python": _lme_python,
    "lme-python-loop": _looped(_lme_python),
}


def time_peer(name: str, table: pd.DataFrame, formula: str, rscript: str | None) -> tuple[float, float] | None:
    """Seconds and log-likelihood; None for an R package when there is no R."""
    if name in PYTHON_PEERS:
        with warnings.catch_warnings(action="ignore"):
            return settled_time(PYTHON_PEERS[name](table, formula))
    if rscript is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "table.csv", index=False)
        command = [rscript, str(Path(__file__).with_name("peers.R")), name, str(path), formula]
        seconds, log_likelihood = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    return float(seconds), float(log_likelihood)
