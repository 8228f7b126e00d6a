# Time the R peers. Usage: Rscript peers.R FOLDER, where run.py has written the data.
# Prints one line per fit: work, peer, seconds, result.
suppressMessages({ library(mirt); library(TAM); library(CDM) })
folder <- commandArgs(trailingOnly = TRUE)[1]
load_csv <- function(name) as.matrix(read.csv(file.path(folder, paste0(name, ".csv"))))
have <- function(name) file.exists(file.path(folder, paste0(name, ".csv")))

timed <- function(work, peer, run, result, repeats = 1) {
  seconds <- numeric(repeats)
  for (i in seq_len(repeats)) seconds[i] <- system.time(value <- run())[["elapsed"]]
  cat(work, peer, median(seconds), format(result(value), nsmall = 2), sep = ",")
  cat("\n")
  invisible(value)
}
loglik <- function(fit) as.numeric(logLik(fit))
confirmatory <- function(q) mirt.model(q, COV = matrix(TRUE, ncol(q), ncol(q)) & !diag(ncol(q)))
m2pl <- function(name, ...) {
  y <- load_csv(name)
  model <- confirmatory(load_csv(paste0(name, "_q")))
  function() mirt(y, model, verbose = FALSE, ...)
}

for (name in Filter(have, c("ecpe", "pisa", "reading3", "fraction", "pisa300", "ecpe5000"))) {
  y <- load_csv(name)
  q <- load_csv(paste0(name, "_q"))
  rules <- list(
    ecpe = c("DINA", "DINO", "ACDM", "RRUM", "GDINA"), fraction = "DINA",
    pisa300 = "GDINA", ecpe5000 = "GDINA"
  )[[name]]
  for (rule in if (is.null(rules)) c("DINA", "DINO", "RRUM", "GDINA") else rules) {
    run <- function() {
      if (rule %in% c("DINA", "DINO")) return(din(y, q, rule = rule, progress = FALSE))
      gdina(y, q, rule = rule, reduced.skillspace = FALSE, calc.se = FALSE, progress = FALSE)
    }
    timed(paste(name, rule), "CDM", run, loglik, 3)
  }
}
timed("ecpe M2PL", "R mirt MHRM", m2pl("ecpe", method = "MHRM"), loglik)
if (!have("reading3")) quit()

y <- load_csv("rasch")
timed("rasch", "TAM", function() tam.mml(y, verbose = FALSE), loglik, 5)
timed("rasch", "R mirt", function() mirt(y, 1, "Rasch", verbose = FALSE), loglik, 5)
fit <- timed("reading3 M2PL", "R mirt", m2pl("reading3"), loglik)
timed("reading3 M3PL", "R mirt", m2pl("reading3", itemtype = "3PL"), loglik)
y <- load_csv("reading3")
timed("reading3 EAP scores", "R mirt", function() fscores(fit, response.pattern = y), function(s) NA)
timed("reading3 M2", "R mirt", function() M2(fit), function(m2) m2$M2)
timed("form4 M2PL", "R mirt QMCEM", m2pl("form4", method = "QMCEM"), loglik)

# The joint calibration: each item once per time, with the two copies' parameters held equal.
y <- load_csv("prepost4")
q <- load_csv("prepost4_q")
both <- diag(2) %x% q
colnames(both) <- paste0("F", seq_len(ncol(both)))
values <- mirt(y, confirmatory(both), pars = "values")
later <- ncol(q) + seq_len(ncol(q))
values$est[values$name %in% c(paste0("MEAN_", later), paste0("COV_", later, later))] <- TRUE
number <- function(item, name) values$parnum[values$item == colnames(y)[item] & values$name == name]
equal <- list()
for (j in seq_len(nrow(q))) {
  equal <- c(equal, list(c(number(j, "d"), number(j + nrow(q), "d"))))
  for (k in which(q[j, ] == 1)) {
    pair <- c(number(j, paste0("a", k)), number(j + nrow(q), paste0("a", k + ncol(q))))
    equal <- c(equal, list(pair))
  }
}
run <- function() {
  mirt(y, confirmatory(both), pars = values, constrain = equal, method = "MHRM", verbose = FALSE)
}
timed("prepost4 joint M2PL", "R mirt MHRM", run, loglik)
