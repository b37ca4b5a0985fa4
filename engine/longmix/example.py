"""A simulated study to try things on."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

VISIT_MONTHS = np.array([0, 3, 6, 12, 18, 24, 36])


def example_study(n_subjects: int = 120, seed: int = 1) -> "pd.DataFrame":
    """A two-arm trial with dropout, in which treatment slows a marker's yearly rise from 2 to 0.8.

    `marker ~ years * arm + age + (years | id)` is the true model. `exposure` has no effect on the marker.
    """
    import pandas as pd

    random = np.random.default_rng(seed)
    sizes = len(VISIT_MONTHS) - random.binomial(4, 0.2, n_subjects)
    subject = np.repeat(np.arange(n_subjects), sizes)
    months = VISIT_MONTHS[np.arange(len(subject)) - np.repeat(sizes.cumsum() - sizes, sizes)]
    years = (months + (months > 0) * random.uniform(-0.5, 0.5, len(subject))) / 12
    treated, age = subject % 2 == 1, random.integers(40, 80, n_subjects)[subject]
    intercept, slope = random.multivariate_normal([0, 0], [[16, 1.2], [1.2, 1]], n_subjects, method="cholesky")[
        subject
    ].T
    marker = 44 + 0.1 * age + intercept + (2 - 1.2 * treated + slope) * years + random.normal(0, 1.5, len(subject))
    exposure = np.exp(random.normal(2, 0.5, n_subjects)[subject] + random.normal(0, 0.4, len(subject)))
    return pd.DataFrame(
        {
            "id": [f"S{number + 1:03}" for number in subject],
            "years": years.round(3),
            "visit": [f"Month {month}" for month in months],
            "arm": np.where(treated, "treated", "control"),
            "age": age,
            "sex": random.choice(["F", "M"], n_subjects)[subject],
            "exposure": exposure.round(2),
            "marker": marker.round(2),
        }
    )
