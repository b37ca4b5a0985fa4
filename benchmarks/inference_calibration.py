"""How often each test rejects a true null hypothesis at 5%, in small simulated trials with dropout."""

import argparse
from collections import defaultdict

import numpy as np
import pandas as pd

import longmix

N_SUBJECTS, N_ARMS, N_VISITS = 24, 3, 4
ALPHA = 0.05
MMRM = {"formula": "y ~ arm * visit", "subject": "id", "visit": "visit", "residual": {"correlation": "unstructured"}}


def trial(generator: np.random.Generator) -> pd.DataFrame:
    """Random intercepts only, and no effect of arm. Each visit after the second loses a tenth of the subjects."""
    last = np.minimum(1 + generator.geometric(0.1, N_SUBJECTS), N_VISITS)
    subject, t = (np.arange(N_VISITS) < last[:, None]).nonzero()
    y = t + generator.normal(size=N_SUBJECTS)[subject] + generator.normal(size=len(t))
    arm, visit = np.char.add("A", (subject % N_ARMS).astype(str)), np.char.add("V", t.astype(str))
    return pd.DataFrame({"id": subject, "arm": arm, "visit": visit, "t": t, "y": y})


def p_values(data: pd.DataFrame) -> dict[str, float | None]:
    found = {}
    for name, options in {
        "Satterthwaite": {},
        "Kenward-Roger": {"df": "kenward_roger"},
        "cr2": {"vcov": "cr2"},
    }.items():
        model = longmix.fit(data, MMRM | options)
        found[f"{name}, one contrast"] = model.contrasts(weights=[{"arm[A1]:visit[V3]": 1}]).contrasts[0].p_value
        found[f"{name}, F of arm:visit"] = model.anova().terms[2].p_value
    model = longmix.fit(data, MMRM, df="kenward_roger")
    for name, contrast in {"Dunnett": "versus_reference", "Tukey": "pairwise"}.items():
        reply = model.marginal_means(factor="arm", at={"visit": "V3"}, contrast=contrast)
        found[f"{name}, any arm at the last visit"] = min(row.p_value or 1 for row in reply.contrasts)
    models = [longmix.fit(data, formula=f"y ~ t + ({effects} | id)") for effects in ("1", "t")]
    return found | {"Likelihood ratio, random slope": longmix.compare(models).tests[0].p_value}


def rejection_rates(n_trials: int, seed: int = 1) -> dict[str, tuple[float, int]]:
    """Each test's rate, and the number of trials in which it gave a p-value."""
    generator, rejected = np.random.default_rng(seed), defaultdict(list)
    for _ in range(n_trials):
        for name, p_value in p_values(trial(generator)).items():
            if p_value is not None:
                rejected[name].append(p_value < ALPHA)
    return {name: (float(np.mean(outcomes)), len(outcomes)) for name, outcomes in rejected.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2_000)
    for test, (rate, count) in rejection_rates(parser.parse_args().trials).items():
        print(f"{test:40}{rate:7.1%} of {count}")
