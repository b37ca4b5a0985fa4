# Times one R package on a table: Rscript peers.R PEER TABLE.csv FORMULA. Prints seconds and the log-likelihood.
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[2])
formula <- as.formula(arguments[3])
as_factors <- function() transform(table, id = factor(id), visit = factor(visit))
mmrm_formula <- y ~ baseline + arm * visit + us(visit | id)

fits <- list(
  lme4 = function() lme4::lmer(formula, table),
  `nlme-car1` = function() nlme::lme(y ~ t * arm + age + sex, table, ~ t | id, correlation = nlme::corCAR1(form = ~ t | id)),
  mmrm = function() mmrm::mmrm(mmrm_formula, as_factors()),
  `mmrm-kr` = function() mmrm::mmrm(mmrm_formula, as_factors(), method = "Kenward-Roger", vcov = "Kenward-Roger-Linear"),
  `nlme-emax` = function() nlme::nlme(
    y ~ e0 + emax * conc / (exp(log_ec50) + conc), table, fixed = e0 + emax + log_ec50 ~ 1,
    random = nlme::pdDiag(e0 + log_ec50 ~ 1), groups = ~id, start = c(50, 30, 2.3), method = "ML"
  ),
  geepack = function() geepack::geeglm(y ~ t * arm + age + sex, data = table, id = factor(id), corstr = "exchangeable"),
  glmmTMB = function() glmmTMB::glmmTMB(formula, table, binomial)
)

seconds <- c()
while (length(seconds) < 2 || (length(seconds) < 7 && sum(seconds) < 8)) {
  seconds <- c(seconds, system.time(fit <- fits[[arguments[1]]]())[["elapsed"]])
}
cat(min(seconds), if (inherits(fit, "geeglm")) "nan" else sprintf("%.6f", logLik(fit)), "\n")
