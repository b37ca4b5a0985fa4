"""The Gaussian likelihood of independent subjects, V = σ² (Z D Z' + R), with exact first and second derivatives.

Notation throughout: A = [X y] has m columns, W = (Z D Z' + R)⁻¹ and S = A'W A. There are n rows, N subjects and q
random effects per subject. A leading axis B holds separate problems, such as the biomarkers of a panel. Subjects lie
on the last axis, so that work on their q × q matrices is a few whole-array operations.
"""
