# Writes inference.json and inference.csv: a simulated, unbalanced trial, and what R's packages say about it.
# Run from this directory: Rscript inference.R
suppressMessages({ library(lmerTest); library(mmrm); library(emmeans); library(glmmTMB); library(jsonlite) })
options(digits = 12, warn = -1)
emm_options(msg.interaction = FALSE, msg.nesting = FALSE, cov.keep = character(0))

set.seed(20)
n <- 48
people <- data.frame(id = sprintf("P%02d", 1:n), arm = sample(c("A", "B", "C", "D"), n, TRUE, c(.35, .25, .2, .2)),
                     sex = sample(c("F", "M"), n, TRUE, c(.65, .35)), region = sample(c("E", "N", "W"), n, TRUE),
                     age = round(rnorm(n, 55, 9)), b0 = rnorm(n, 0, 1.2), b1 = rnorm(n, 0, .45), last = sample(2:4, n, TRUE, c(.15, .2, .65)))
d <- subset(merge(people, data.frame(k = 1:4)), k <= last & (k == 1 | runif(4 * n) > .08))
d <- d[order(d$id, d$k), ]
d$visit <- paste0("V", d$k); d$week <- d$k - 1; d$t <- round(d$week + runif(nrow(d), 0, .4), 2)
d$y <- round(with(d, 10 + b0 + (.3 + .25 * (arm == "B") + .6 * (arm == "D") + b1) * t + .04 * age + .5 * (sex == "M")) + rnorm(nrow(d), 0, .8), 3)
d$days <- sample(5:14, nrow(d), TRUE)
d$count <- rpois(nrow(d), d$days * exp(-1 + .4 * d$b0 + .3 * (d$arm == "D") + .1 * d$t))
d$high <- as.integer(d$y + rnorm(nrow(d), 0, 2) > 13)
d$gap <- ifelse(d$arm == "C" & d$visit == "V4", NA, d$y)
d <- d[c("id", "arm", "sex", "region", "age", "visit", "week", "t", "y", "gap", "days", "count", "high")]
write.csv(d, "inference.csv", row.names = FALSE, quote = FALSE, na = "")
for (name in c("id", "arm", "sex", "region", "visit")) d[[name]] <- factor(d[[name]])

cases <- list()
add <- function(name, source, spec, question, request, expect) {
  cases[[name]] <<- list(source = source, spec = spec, question = question, request = request, expect = expect)
}
none <- setNames(list(), character())
tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
mixed <- function(formula, ...) suppressMessages(lmer(as.formula(formula), d, control = tight, ...))
repeated <- function(mean, structure, ...) {
  mmrm(as.formula(sprintf("%s + %s(visit | id)", mean, structure)), d, optimizer = "BFGS", optimizer_control = list(reltol = 1e-14, maxit = 5000), ...)
}
by_visit <- function(formula, correlation, ...) list(formula = formula, subject = "id", visit = "visit", residual = list(correlation = correlation), ...)
column <- function(table, names) table[[intersect(names, names(table))[1]]]
numbers <- function(summary, tested = TRUE) {
  table <- as.data.frame(summary)
  out <- data.frame(estimate = table[[attr(summary, "estName")]], std_error = table$SE, df = ifelse(is.finite(table$df), table$df, NA),
                    lower = column(table, c("lower.CL", "asymp.LCL")), upper = column(table, c("upper.CL", "asymp.UCL")))
  if (tested) out$p_value <- table$p.value
  out
}

## Type III tests
type_three <- function(name, formula, ...) {
  table <- suppressMessages(anova(mixed(formula), type = 3, ...))
  spec <- c(list(formula = formula), if (length(list(...))) list(df = "kenward_roger"))
  add(name, if (length(list(...))) "pbkrtest" else "lmerTest", spec, "anova", none, list(terms = data.frame(
    term = rownames(table), numerator_df = table$NumDF, denominator_df = table$DenDF, statistic = table$`F value`, p_value = table$`Pr(>F)`)))
}
library(splines)
type_three("anova_factorial", "y ~ arm * visit + sex + age + (1 | id)")
type_three("anova_three_way", "y ~ arm * sex * t + (t | id)")
type_three("anova_three_factors", "y ~ sex * visit * region + (1 | id)")
type_three("anova_spline", "y ~ arm * ns(t, 2) + (1 | id)")
type_three("anova_empty_cell", "gap ~ arm * visit + (1 | id)")
type_three("anova_kenward_roger_expected_information", "y ~ arm * t + sex + (t | id)", ddf = "Kenward-Roger")

## Joint tests
joint <- function(name, structure, correlation, spec, ...) {
  fit <- repeated("y ~ arm * visit + age", structure, ...)
  pairs <- expand.grid(arm = c("B", "D"), visit = c("V2", "V4"))
  L <- diag(length(coef(fit)))[match(sprintf("arm%s:visit%s", pairs$arm, pairs$visit), names(coef(fit))), ]
  all <- df_md(fit, L)
  each <- do.call(rbind, lapply(1:4, function(i) with(df_1d(fit, L[i, ]), data.frame(estimate = est, std_error = se, df = df, p_value = p_val))))
  weights <- lapply(sprintf("arm[%s]:visit[%s]", pairs$arm, pairs$visit), function(term) setNames(list(1), term))
  add(name, "mmrm", c(by_visit("y ~ arm * visit + age", correlation), spec), "contrasts", list(weights = weights), list(
    contrasts = each, joint = list(numerator_df = all$num_df, denominator_df = all$denom_df, statistic = all$f_stat, p_value = all$p_val)))
}
joint("joint_satterthwaite", "us", "unstructured", list())
for (s in list(c("us", "unstructured"), c("ar1", "ar1"), c("toep", "toeplitz")))
  joint(paste0("joint_kenward_roger_", s[1]), s[1], s[2], list(df = "kenward_roger"), method = "Kenward-Roger", vcov = "Kenward-Roger-Linear")
for (v in list(c("cr0", "Empirical"), c("cr2", "Empirical-Bias-Reduced"), c("cr3", "Empirical-Jackknife")))
  joint(paste0("joint_", v[1]), "us", "unstructured", list(vcov = v[1]), vcov = v[2])

## Marginal means and slopes
means <- function(name, fit, spec, request, method, adjust, ...) {
  grid <- suppressMessages(emmeans(fit, request$factor, by = unlist(request$by), lmer.df = "satterthwaite", ...))
  add(name, "emmeans", spec, "marginal_means", request, list(
    means = numbers(summary(grid), FALSE), contrasts = numbers(summary(contrast(grid, method, adjust = adjust), infer = TRUE))))
}
f <- "y ~ arm * visit + sex * region + age + (1 | id)"
means("means_tukey", mixed(f), list(formula = f), list(factor = "arm", by = list("visit"), contrast = "pairwise", adjust = "tukey"), "pairwise", "tukey")
means("means_proportional_holm", mixed(f), list(formula = f), list(factor = "arm", weights = "proportional", adjust = "holm"),
      "trt.vs.ctrl", "holm", weights = "proportional")
f <- "y ~ arm * ns(t, 2) + log(age) + sex + (t | id)"
means("means_at", mixed(f), list(formula = f), list(factor = "arm", by = list("t", "sex"), at = list(t = c(.5, 3)), adjust = "none"),
      "trt.vs.ctrl", "none", at = list(t = c(.5, 3)))
f <- "gap ~ arm * visit + (1 | id)"
means("means_empty_cell", mixed(f), list(formula = f), list(factor = "arm", by = list("visit"), adjust = "holm"), "trt.vs.ctrl", "holm")
f <- "log2(y) ~ arm * visit + age + (1 | id)"
fit <- lmer(log2(y) ~ arm * visit + age + (1 | id), d, control = tight)
means("means_log_ratios", fit, list(formula = f), list(factor = "arm", scale = "response", contrast = "pairwise"), "pairwise", "tukey", type = "response")
f <- "y ~ arm * visit + age"
means("means_kenward_roger", repeated(f, "us", method = "Kenward-Roger", vcov = "Kenward-Roger-Linear"), by_visit(f, "unstructured", df = "kenward_roger"),
      list(factor = "visit", by = list("arm"), contrast = "pairwise"), "pairwise", "tukey")
f <- "count ~ arm + t + offset(log(days)) + (1 | id)"
means("means_rate_ratios", glmmTMB(as.formula(f), d, family = poisson), list(formula = f, family = "poisson", quadrature_points = 1),
      list(factor = "arm", at = list(days = 7), scale = "response", adjust = "none"), "trt.vs.ctrl", "none", type = "response", offset = log(7))
f <- "high ~ arm + t + (1 | id)"
means("means_odds_ratios", glmmTMB(as.formula(f), d, family = binomial), list(formula = f, family = "binomial", quadrature_points = 1),
      list(factor = "arm", scale = "response", adjust = "none"), "trt.vs.ctrl", "none", type = "response")
f <- "y ~ arm * (t + I(t^2)) + sex * t + (t | id)"
grid <- emtrends(mixed(f), "arm", by = "t", var = "t", at = list(t = c(1, 2)), delta.var = 1e-6, lmer.df = "satterthwaite")
add("slopes", "emmeans", list(formula = f, time = "t"), "marginal_slopes", list(factor = "arm", by = list("t"), at = list(t = c(1, 2)), contrast = "pairwise"),
    list(slopes = numbers(summary(grid, infer = TRUE)), contrasts = numbers(summary(pairs(grid), infer = TRUE))))

## Dunnett's test, by integrating the multivariate t at the first visit, since mvtnorm takes only whole df
first <- lm(y ~ arm + age, subset(d, visit == "V1"))
k <- 2:4; se <- sqrt(diag(vcov(first))[k]); statistic <- coef(first)[k] / se
beyond <- function(x) 1 - mvtnorm::pmvt(rep(-x, 3), rep(x, 3), df = first$df.residual, corr = cov2cor(vcov(first)[k, k]),
                                        algorithm = mvtnorm::GenzBretz(maxpts = 5e6, abseps = 1e-6), seed = 1)[1]
critical <- uniroot(function(x) beyond(x) - .05, c(2.2, 2.7), tol = 1e-6)$root
add("means_dunnett", "mvtnorm", list(formula = "y ~ arm + age", subject = "id", where = list(visit = list("V1"))), "marginal_means", list(factor = "arm"),
    list(contrasts = data.frame(estimate = unname(coef(first)[k]), std_error = unname(se), p_value = unname(sapply(abs(statistic), beyond)),
                                lower = unname(coef(first)[k] - critical * se), upper = unname(coef(first)[k] + critical * se))))

## Comparisons, and the bootstrap
ml <- function(formula) as.numeric(logLik(mixed(formula, REML = FALSE)))
small <- mixed("y ~ t + arm + (t | id)", REML = FALSE); large <- mixed("y ~ t * arm + (t | id)", REML = FALSE)
table <- anova(small, large)
intercepts <- mixed("y ~ t + (1 | id)")
draws <- bootMer(intercepts, function(fit) { v <- as.data.frame(VarCorr(fit))$vcov; c(v, v[1] / sum(v)) }, nsim = 4000, seed = 1)$t
others <- list(
  fixed_effects = list(log_likelihood = table$logLik, aic = table$AIC, bic = table$BIC, statistic = table$Chisq[2], p_value = table$`Pr(>Chisq)`[2]),
  jacobian = c(ml("y ~ t + (1 | id)"), ml("log(y) ~ t + (1 | id)") - sum(log(d$y)), ml("sqrt(y) ~ t + (1 | id)") - sum(log(2 * sqrt(d$y)))),
  bootstrap = list(std_error = apply(draws, 2, sd), lower = apply(draws, 2, quantile, .025, names = FALSE), upper = apply(draws, 2, quantile, .975, names = FALSE)))

packages <- c("lme4", "lmerTest", "pbkrtest", "mmrm", "emmeans", "glmmTMB", "mvtnorm")
versions <- sapply(packages, function(name) as.character(packageVersion(name)), simplify = FALSE)
writeLines(toJSON(c(list(versions = versions, cases = cases), others), auto_unbox = TRUE, digits = I(9), na = "null"), "inference.json")
