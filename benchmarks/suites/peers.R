# R's side of the jobs over time: Rscript peers.R CALL DIRECTORY REPEATS.
# Prints a line of JSON for each CSV file there, in the order of their names.
arguments <- commandArgs(trailingOnly = TRUE)
package <- sub("_.*", "", arguments[1])
small <- c("SL.glm", "SL.gam", "SL.rpart")
for (name in c(package, "survival", if (grepl("_small", arguments[1])) c("SuperLearner", "gam"))) {
  suppressPackageStartupMessages(library(name, character.only = TRUE))
}
named <- function(d, prefix) grep(paste0("^", prefix, "[0-9]+$"), names(d), value = TRUE)

cox_curves <- function(d) {
  data.table::setDTthreads(1)
  d$arm <- factor(d$treatment)
  terms <- paste(named(d, "x"), collapse = "+")
  cox <- function(ended) {
    form <- as.formula(paste("Surv(y,", ended, ") ~ arm +", terms))
    do.call(coxph, list(form, d, ties = "breslow", x = TRUE))
  }
  fit <- ate(
    cox("event == 1"), glm(as.formula(paste("arm ~", terms)), binomial, d), cox("event == 0"),
    data = d, times = 1825 * 1:20 / 20, estimator = "AIPTW", verbose = FALSE
  )
  tail(fit$diffRisk$estimate, 1)
}

forest <- function(d) {
  fit <- causal_survival_forest(
    as.matrix(d[named(d, "x")]), d$y, d$treatment, d$event,
    target = "RMST", horizon = 1825, num.threads = 1
  )
  average_treatment_effect(fit)[[1]]
}

# A regime treats those whose covariate is above `d$above`; the other is never to treat.
by_ltmle <- function(d, ...) {
  C <- named(d, "C")
  Y <- named(d, "Y")
  wide <- d[setdiff(names(d), c("weight", "above"))]
  wide[C] <- lapply(wide[C], function(x) BinaryToCensoring(is.uncensored = x))
  rule <- unname(1 * (as.matrix(d[named(d, "L")]) > d$above))
  fit <- ltmle(
    wide, named(d, "A"), C, named(d, "L")[-1], Y, survivalOutcome = length(Y) > 1,
    abar = list(rule, 0 * rule), observation.weights = d$weight, estimate.time = FALSE,
    variance.method = "ic", ...
  )
  summary(fit)$effect.measures$ATE$estimate
}

by_lmtp <- function(d, ...) {
  Y <- named(d, "Y")
  means <- sapply(c(d$above[1], Inf), function(above) {
    lmtp_sdr(
      d, named(d, "A"), Y, named(d, "W"), as.list(named(d, "L")), named(d, "C"),
      shift = function(data, trt) 1 * (data[[sub("A", "L", trt)]] > above), mtp = FALSE,
      outcome_type = if (length(Y) > 1) "survival" else "continuous", weights = 1 * d$weight, ...
    )$estimate@x
  })
  if (length(Y) > 1) diff(means) else -diff(means)
}
inner <- function(folds) lmtp_control(.learners_outcome_folds = folds, .learners_trt_folds = folds)

job <- switch(
  arguments[1],
  riskRegression = cox_curves,
  grf = forest,
  ltmle = by_ltmle,
  ltmle_small = function(d) by_ltmle(d, SL.library = small, SL.cvControl = list(V = 5)),
  lmtp = function(d) by_lmtp(d, folds = 1, control = inner(2)),
  lmtp_small = function(d) {
    by_lmtp(d, learners_outcome = small, learners_trt = small, folds = 5, control = inner(5))
  }
)
repeats <- as.integer(arguments[3])
set.seed(0)
for (file in sort(list.files(arguments[2], "[.]csv$", full.names = TRUE))) {
  d <- read.csv(file)
  run <- function() suppressMessages(suppressWarnings(job(d)))
  if (repeats > 1) invisible(run())
  seconds <- numeric(repeats)
  for (i in seq_len(repeats)) seconds[i] <- system.time(estimate <- run())[["elapsed"]]
  cat(sprintf(
    '{"seconds": %f, "estimate": %.10g, "versions": "%s %s"}\n',
    median(seconds), estimate, package, packageVersion(package)
  ))
}
