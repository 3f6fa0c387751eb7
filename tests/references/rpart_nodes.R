# Fits rpart to each CSV file named on the command line, and writes its nodes beside it as JSON.
library(rpart)

quoted <- function(texts) paste0('["', paste(texts, collapse = '", "'), '"]')

rule <- function(fit, row) {
  name <- rownames(fit$splits)[row]
  kind <- fit$splits[row, "ncat"]
  place <- fit$splits[row, "index"]
  if (abs(kind) == 1) {
    return(sprintf('{"attribute": "%s", "threshold": %.17g, "left": "%s"}',
                   name, place, if (kind < 0) "<" else ">="))
  }
  values <- attr(fit, "xlevels")[[name]]
  sides <- fit$csplit[place, seq_along(values)]
  sprintf('{"attribute": "%s", "left": %s, "right": %s}',
          name, quoted(values[sides == 1]), quoted(values[sides == 3]))
}

for (path in commandArgs(trailingOnly = TRUE)) {
  table <- read.csv(path, stringsAsFactors = TRUE, na.strings = "")
  fit <- rpart(y ~ ., table, control = rpart.control(xval = 0, maxcompete = 0))
  row <- 1
  nodes <- character()
  for (id in rownames(fit$frame)) {
    node <- fit$frame[id, ]
    rules <- "null"
    if (node$var != "<leaf>") {
      rules <- sapply(row + 0:node$nsurrogate, rule, fit = fit)
      row <- row + length(rules)
    }
    nodes <- c(nodes, sprintf('{"id": %s, "n": %d, "risk": %.17g, "split": %s, "surrogates": [%s]}',
                              id, node$n, node$dev, rules[1], paste(rules[-1], collapse = ", ")))
  }
  writeLines(paste0("[", paste(nodes, collapse = ",\n"), "]"), paste0(path, ".json"))
}
