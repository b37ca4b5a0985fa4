# Writes model_matrices.json: R's model matrices on a small simulated table. Run from this directory.
suppressMessages({ library(lme4); library(splines); library(jsonlite) })
set.seed(1)
n <- 24
data <- data.frame(
  id = rep(1:6, each = 4), y = round(rnorm(n), 2), x = round(runif(n, 1, 9), 2), t = rep(c(0, 0, 0, 1, 3, 7), 4),
  p = round(runif(n, 0.1, 0.9), 2), f = sample(rep(c("a", "b", "c"), 8)), g = sample(rep(c("u", "v"), 12))
)
data$y[c(2, 11)] <- NA # Knots and centres still count these rows.
new <- data.frame(x = c(0.2, 5, 12), t = c(-2, 7, 10), p = 0.5, f = c("c", "a", "b"), g = "v")
logit <- qlogis
center <- function(x) scale(x, scale = FALSE)
own_names <- function(matrix) sub("(Intercept)", "Intercept", colnames(matrix), fixed = TRUE)
described <- function(matrix) list(names = I(own_names(matrix)), values = unname(matrix[, , drop = FALSE]))

fixed <- lapply(c(
  "x * f * g", "0 + f:g + x", "f/x", "(x + t + g)^2 - x:t", "factor(t) * g", "log(x, base = 2) + log1p(t + 2) + logit(p)",
  "sqrt(x) + exp(p) + log10(x) + log2(p)", "I(-x^2/4 + 2^-p) + I((x - 1) * p)", "scale(x) + scale(t, scale = FALSE)",
  "scale(x, center = FALSE) + scale(t, center = 2, scale = 4)", "poly(x, 3) * g", "poly(t, 2, raw = TRUE) + poly(x, 1)", "ns(x, 3)",
  "ns(x, df = 1) + ns(p, 2):f", "ns(log(x), 5)", "ns(x, knots = c(6, 3))", "ns(t, 4)", "0 + ns(x, 4, intercept = TRUE)",
  "ns(x, 3, Boundary.knots = c(2, 8))", "bs(x)", "bs(x, 6)", "bs(t, degree = 1, knots = 2)", "bs(x, df = 4, degree = 2)",
  "0 + bs(x, 5, intercept = TRUE, Boundary.knots = c(2, 8))"
), function(right) suppressWarnings({
  frame <- model.frame(as.formula(paste("y ~", right)), data, drop.unused.levels = TRUE)
  layout <- delete.response(terms(frame))
  rows <- if (grepl("factor", right)) transform(new, t = c(0, 7, 3)) else new
  predicted <- model.matrix(layout, model.frame(layout, rows, xlev = .getXlevels(layout, frame)))
  c(list(right = right), described(model.matrix(layout, frame)), list(new = rows, predicted = described(predicted)$values))
}))

lenient <- lmerControl(check.nobs.vs.nRE = "ignore")
random <- lapply(c(
  "(x | id)", "(x * t || id)", "(0 + f | id)", "(f || id)", "(1 | id) + (0 + x:g | id)", "(x - 1 | id)", "(ns(x, 2) || id)"
), function(right) {
  blocks <- lFormula(as.formula(paste("y ~", right)), data, control = lenient)$reTrms$cnms
  list(right = right, blocks = lapply(unname(blocks), function(names) I(sub("(Intercept)", "Intercept", names, fixed = TRUE))))
})

drawn <- function(depth) {
  if (depth == 0 || runif(1) < 0.2) return(sample(c("x", "t", "f", "g"), 1))
  joined <- paste(drawn(depth - 1), sample(c("+", "+", "*", ":", "/", "-"), 1), drawn(depth - 1))
  sprintf(sample(c("%s", "%s", "(%s)", "(%s)^2"), 1), joined)
}
count <- as.integer(Sys.getenv("FORMULAS", "120"))
algebra <- lapply(seq_len(count), function(i) {
  right <- paste0(drawn(3), sample(c("", "", " - 1", " + 0"), 1))
  list(right = right, names = I(as.character(own_names(model.matrix(as.formula(paste("y ~", right)), data)))))
})

made_by <- paste0(R.version.string, ", lme4 ", packageVersion("lme4"))
write_json(list(made_by = made_by, data = data, fixed = fixed, random = random, algebra = algebra),
           "model_matrices.json", auto_unbox = TRUE, digits = I(13), na = "null")
