# Fits mmrm, with its default chain of optimisers, to each trial in a table. Prints one log-likelihood a line, or nan.
trials <- read.csv(commandArgs(trailingOnly = TRUE)[1], stringsAsFactors = TRUE)
for (table in split(trials, trials$trial)) {
  fit <- try(suppressWarnings(mmrm::mmrm(y ~ baseline + arm * visit + us(visit | id), droplevels(table))), silent = TRUE)
  converged <- !inherits(fit, "try-error") && isTRUE(attr(fit, "converged"))
  cat(if (converged) sprintf("%.8f", logLik(fit)) else "nan", "\n")
}
