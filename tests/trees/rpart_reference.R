# Writes rpart's splits of a table, which `labelled_table(3000, 12, seed=0)` makes, as rpart_splits.csv.
# Usage: Rscript rpart_reference.R TABLE.csv rpart_splits.csv. Made with rpart 4.1.19.
library(rpart)
files <- commandArgs(TRUE)
table <- read.csv(files[1], na.strings = "", stringsAsFactors = TRUE)
control <- rpart.control(minsplit = 100, minbucket = 50, maxdepth = 10, maxsurrogate = 5, maxcompete = 0, cp = -1, xval = 0)
fit <- rpart(factor(y) ~ ., table, control = control)
inner <- fit$frame[fit$frame$var != "<leaf>", ]
of_node <- rep(seq_len(nrow(inner)), 1 + inner$nsurrogate)
is_category <- abs(fit$splits[, "ncat"]) > 1
left <- sapply(seq_along(of_node), function(i) {
  if (!is_category[i]) return(if (fit$splits[i, "ncat"] < 0) "less" else "more")
  levels <- levels(table[[rownames(fit$splits)[i]]])
  paste(sort(levels[fit$csplit[fit$splits[i, "index"], seq_along(levels)] == 1], method = "radix"), collapse = "|")
})
write.csv(data.frame(
  node = rownames(inner)[of_node], rows = inner$n[of_node], feature = rownames(fit$splits),
  threshold = ifelse(is_category, NA, fit$splits[, "index"]), left = left, score = signif(fit$splits[, "improve"], 9)
), files[2], row.names = FALSE, na = "", quote = FALSE)
