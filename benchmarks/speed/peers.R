# R's side of each job: Rscript peers.R CALL DIRECTORY REPEATS. Prints what timer.py prints.
suppressPackageStartupMessages({
  library(SuperLearner)
  library(tmle)
  library(gam)
  library(rpart)
})

arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) read.csv(file.path(arguments[2], paste0(name, ".csv")), header = FALSE)
X <- read("X")
y <- read("y")[[1]]

prepare_dr2 <- function() {
  target <- read("X_target")
  folds <- read("folds")[[1]]
  learn <- function(outcome, covariates, new, family) {
    SuperLearner(
      outcome, covariates, new, family, c("SL.glm", "SL.gam", "SL.rpart"),
      cvControl = list(V = 10), control = list(saveFitLibrary = FALSE)
    )$SL.predict[, 1]
  }
  function() {
    total <- 0
    for (fold in unique(folds)) {
      # The samples are of one size, so they share fold numbers and the odds are the ratio.
      test <- folds == fold
      study <- seq_len(sum(test))
      expected <- learn(y[!test], X[!test, ], rbind(X[test, ], target[test, ]), gaussian())
      in_target <- rep(0:1, each = sum(!test))
      p <- learn(in_target, rbind(X[!test, ], target[!test, ]), X[test, ], binomial())
      total <- total + sum(expected[-study]) + sum(p / (1 - p) * (y[test] - expected[study]))
    }
    total / length(y)
  }
}

# As many trees as ours, and leaves as large; SuperLearner's own 1,000 take ten times as long.
SL.forest <- function(...) SL.randomForest(..., ntree = 100, nodesize = 5)

prepare_tmle <- function(...) {
  treatment <- read("treatment")[[1]]
  learners <- c("SL.glm", "SL.step", "SL.glm.interaction", ...)
  # Pre-screening, cross-fitting and the ATT are switched off, since our side does none of them.
  function() {
    tmle(
      y, treatment, X,
      Q.SL.library = learners, g.SL.library = learners, V.Q = 10, V.g = 10, gbound = 0.025,
      cvQinit = FALSE, prescreenW.g = FALSE, evalATT = FALSE, target.gwt = TRUE
    )$estimates$ATE$psi
  }
}

job <- switch(
  arguments[1],
  dr2 = prepare_dr2(), tmle = prepare_tmle(), forest = prepare_tmle("SL.gam", "SL.glmnet", "SL.forest")
)
repeats <- as.integer(arguments[3])
set.seed(0)
if (repeats > 1) invisible(job())
seconds <- numeric(repeats)
for (i in seq_len(repeats)) seconds[i] <- system.time(estimate <- job())[["elapsed"]]
cat(sprintf(
  '{"seconds": %f, "estimate": %.10g, "versions": "R %s, SuperLearner %s, tmle %s"}\n',
  median(seconds), estimate, getRversion(), packageVersion("SuperLearner"), packageVersion("tmle")
))
