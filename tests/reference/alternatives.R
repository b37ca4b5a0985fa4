# Writes alternatives.json: a simulated study with missed visits, and what geepack, lm and glm make of it.
# Run from this directory: Rscript alternatives.R
library(geepack)
set.seed(4)
n <- 70; visits <- 5
d <- expand.grid(visit = 1:visits, id = 1:n)
own <- rnorm(n)[d$id]
serial <- as.vector(replicate(n, arima.sim(list(ar = 0.5), visits)))
d$arm <- c("A", "B")[d$id %% 2 + 1]
d$x <- round(rnorm(n)[d$id] + rnorm(nrow(d)), 2)
d$span <- sample(1:4, nrow(d), replace = TRUE)
eta <- 0.2 * d$visit - 0.5 * (d$arm == "B") + 0.3 * d$x + 0.5 * own + 0.3 * serial
d$gaussian <- round(eta + rnorm(nrow(d), 0, 0.4), 3)
d$binomial <- rbinom(nrow(d), 1, plogis(2 * eta - 1))
d$poisson <- rpois(nrow(d), d$span * exp(eta))
d$gamma <- signif(rgamma(nrow(d), 4, 4 / exp(eta)), 4)
d$beta <- round(rbeta(nrow(d), 20 * plogis(eta), 20 * plogis(-eta)), 3)
d <- d[ifelse(d$id > 3, runif(nrow(d)) > 0.2, d$visit == 2), ]

# geepack's own unstructured design goes by position in the cluster, so pairs of visits are spelt out.
pairs <- do.call(rbind, lapply(split(d$visit, d$id), function(v) if (length(v) > 1) t(combn(v, 2))))
designs <- list(
  toeplitz = model.matrix(~ 0 + factor(pairs[, 2] - pairs[, 1])),
  unstructured = model.matrix(~ 0 + factor(10 * pairs[, 2] + pairs[, 1]))
)
structures <- c(independent = "independence", compound_symmetry = "exchangeable", ar1 = "ar1",
                toeplitz = "userdefined", unstructured = "userdefined")
families <- list(gaussian = gaussian(), binomial = binomial(), poisson = poisson(), gamma = Gamma("log"),
                 beta = binomial())
table_of <- function(fit) list(estimate = unname(coef(fit)), std_error = unname(sqrt(diag(vcov(fit)))))

gee <- naive <- list()
for (family in names(families)) {
  formula <- paste(family, "~ visit + arm + x", if (family == "poisson") "+ offset(log(span))")
  plain <- if (family == "beta") quasibinomial() else families[[family]]
  naive[[family]] <- c(formula = formula, table_of(glm(formula, plain, d, control = list(epsilon = 1e-14))))
  for (name in names(structures)) {
    fit <- suppressWarnings(geeglm(
      as.formula(formula), families[[family]], d, id = id, corstr = structures[[name]], zcor = designs[[name]],
      waves = if (name == "ar1") visit, control = geese.control(epsilon = 1e-11, maxit = 200)
    ))
    stopifnot(fit$geese$error == 0)
    gee[[length(gee) + 1]] <- c(
      list(family = family, correlation = name, formula = formula, scale = unname(fit$geese$gamma),
           phi = I(unname(fit$geese$alpha)), model_std_error = sqrt(diag(fit$geese$vbeta.naiv))),
      table_of(fit)
    )
  }
}

fit <- lm(gaussian ~ factor(id) + visit + x + visit:I(as.numeric(arm == "B")), d)
slopes <- tail(seq_along(coef(fit)), 3)
rows <- data.frame(id = c(5, 10, 11), visit = c(3, 6, 2), arm = c("B", "A", "B"), x = c(0.5, -1, 2))
within <- list(
  estimate = unname(coef(fit)[slopes]), std_error = unname(sqrt(diag(vcov(fit)))[slopes]), df = fit$df.residual,
  cr0 = unname(sqrt(diag(sandwich::vcovCL(fit, ~id, type = "HC0", cadjust = FALSE))[slopes])),
  variance = sigma(fit)^2, fitted = unname(fitted(fit)), rows = rows,
  latent = unname(predict(fit, rows, interval = "confidence")),
  observed = unname(predict(fit, rows, interval = "prediction"))
)
versions <- list(R = as.character(getRversion()), geepack = as.character(packageVersion("geepack")),
                 sandwich = as.character(packageVersion("sandwich")))
jsonlite::write_json(list(versions = versions, data = as.list(d), gee = gee, naive = naive, within = within),
                     "alternatives.json", auto_unbox = TRUE, digits = I(11))
