# Fits R's stm to a corpus written by topic_model.py, and writes its time, theta and beta.
# Usage: Rscript fit_stm.R FOLDER TOPICS
suppressMessages(library(stm))
arguments <- commandArgs(trailingOnly = TRUE)
path <- function(name) file.path(arguments[1], name)

cells <- read.csv(path("cells.csv"))
covariates <- read.csv(path("covariates.csv"), stringsAsFactors = TRUE)
documents <- lapply(split(cells, cells$document), function(d) rbind(d$word, d$count))
# With 50 or more sparse columns stm takes a path four times as slow. Centring makes them dense and
# leaves the model as it is, so this is stm at its best.
design <- scale(model.matrix(reformulate(names(covariates)), covariates)[, -1], scale = FALSE)
covariates$design <- design

seconds <- system.time(
  model <- stm(
    documents, as.character(seq_len(max(cells$word))), K = as.integer(arguments[2]),
    prevalence = ~design,
    content = if ("period" %in% names(covariates)) ~period,
    data = covariates, init.type = "Spectral", verbose = FALSE
  )
)[["elapsed"]]

writeBin(as.vector(t(model$theta)), path("theta.bin"))
writeBin(exp(unlist(model$beta$logbeta)), path("beta.bin"))
writeLines(as.character(c(seconds, model$convergence$its)), path("timing.txt"))
