"""The marginal covariance of one subject's occasions."""

import numpy as np

from longmix.design.build import new_design
from longmix.design.grouping import named_subjects
from longmix.errors import InputError, listing
from longmix.fitted.record import Fitted
from longmix.schemas.base import defined, defined_list
from longmix.schemas.prediction import AverageVariance, Covariance, CovarianceRequest
from longmix.tables.table import Table


def covariance(fitted: Fitted, request: CovarianceRequest) -> Covariance:
    state, table = fitted.state, Table.from_rows(request.rows)
    subjects = named_subjects(table, state.encoding.subject_columns, state.encoding.spec.subject).levels
    if len(subjects) > 1:
        raise InputError("invalid_request", f"`rows` are one subject's occasions, but they name {listing(subjects)}.")
    context = next(iter(fitted.rows.of_subjects(subjects)), None) if subjects[0] else None
    occasions = new_design(state.encoding, table, context, fixed=state.covariance_needs_mean())
    order = np.ix_(*[np.argsort(occasions.rows)] * 2)
    random, residual = (part[order] for part in state.covariance_parts(occasions))
    marginal = random + residual
    variances = marginal.diagonal()
    with np.errstate(all="ignore"):
        return Covariance(
            marginal=defined_list(marginal),
            random=defined_list(random),
            residual=defined_list(residual),
            correlation=defined_list(marginal / np.sqrt(np.outer(variances, variances))),
            icc=defined_list(random.diagonal() / variances),
            average=AverageVariance(
                variance=defined(marginal.mean()),
                between=defined(random.mean()),
                within=defined(residual.mean()),
                reliability=defined(random.mean() / marginal.mean()),
            ),
        )
