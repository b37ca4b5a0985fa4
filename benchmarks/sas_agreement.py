"""The arm difference of mmrm's `fev_data` under eight covariance structures, beside SAS PROC MIXED.

Export the data first: Rscript -e 'write.csv(mmrm::fev_data, "fev.csv", row.names = FALSE, na = "")'
The SAS figures, from DDFM=KR(LINEAR), are published in the repository openpharma/mmrm under design/ddfm_covtype.
"""

import sys

import numpy as np

import longmix

# TYPE=: the correlation, whether each visit has its own variance, and SAS's estimate, standard error and df.
SAS = {
    "UN": ("unstructured", False, (3.8197249, 0.6612438, 160.73327)),
    "CS": ("compound_symmetry", False, (4.1966362, 0.7964696, 177.03849)),
    "CSH": ("compound_symmetry", True, (3.7709081, 0.6740386, 190.73770)),
    "AR(1)": ("ar1", False, (4.2257432, 0.9605814, 188.46935)),
    "ARH(1)": ("ar1", True, (3.7267436, 0.7592481, 188.22534)),
    "TOEP": ("toeplitz", False, (4.4705186, 0.8783981, 160.02741)),
    "TOEPH": ("toeplitz", True, (3.9228775, 0.7253732, 180.06273)),
    "ANTE(1)": ("antedependence", True, (3.7234403, 0.6615855, 162.39339)),
}


def main(path: str) -> None:
    print("Relative difference in the estimate, standard error and df")
    for name, (correlation, by_visit, expected) in SAS.items():
        residual = {"correlation": correlation, "variance": {"form": "per_level", "of": "AVISIT"} if by_visit else None}
        spec = {"formula": "FEV1 ~ ARMCD", "subject": "USUBJID", "visit": "AVISIT", "df": "kenward_roger"}
        effect = longmix.fit(path, spec, residual=residual).summary().fixed_effects[1]
        differences = abs(np.array([effect.estimate, effect.std_error, effect.df]) / expected - 1)
        print(f"{name:8}", *(f"{difference:8.0e}" for difference in differences))


if __name__ == "__main__":
    main(sys.argv[1])
