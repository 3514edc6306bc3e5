# Writes table.rds, and in answers.json what R makes of each line of formulas.txt.
# Run it in this folder, with haven installed: Rscript write.R
library(splines)
set.seed(1)
n <- 72
pick <- function(values) sample(rep_len(values, n))
d <- data.frame(
  x = round(rnorm(n), 2), z = round(rlnorm(n) + 0.5, 2), noise = runif(n, -1, 1),
  g = pick(c("p", "q", "r")), b = pick(c("u", "v")), flag = pick(c(TRUE, FALSE)), k = pick(0:3),
  dose = pick(c(0, 0.1, 0.2, 0.1 + 0.2, 0.3, 0.4, 0.5)), typed = pick(c(0.1, 0.2, 0.4)),
  third = pick(0:3) / 3, year = factor(pick(c(2001, 2005, 2010))), share = pick(c(0.25, 0.75)),
  grade = ordered(pick(c("low", "mid", "high", "top")), c("low", "unused", "mid", "high", "top")),
  site = factor(pick(c("west", "east", "north")), c("west", "unused", "north", "east")),
  educ = haven::labelled(pick(c(1, 2, 4, 7)), c(none = 1, some = 2, most = 4, all = 7))
)
d$y <- as.numeric(runif(n) < 0.3 | d$dose > 0.2 | d$grade == "top")
d$half <- ifelse(d$g == "r", 0, pick(c(0, 0.5)))
d$gappy <- ifelse(d$k == 1 | d$x > 1, NA, round(runif(n), 1))
saveRDS(d, "table.rds")

json <- function(items) paste0("[", paste(items, collapse = ","), "]")
answer <- function(line) {
  fit <- suppressWarnings(glm(as.formula(sub("^span: ", "", line)), binomial, d, epsilon = 1e-11, maxit = 60))
  X <- model.matrix(fit)
  probe <- sin(seq_len(nrow(X))^2)
  # A coefficient diverges where its standard error does, for a column of length 1.
  lengths <- sqrt(colSums(X^2))
  errors <- sqrt(diag(vcov(fit))) * lengths
  estimate <- ifelse(errors < 2e3, "finite", ifelse(coef(fit) > 0, "+inf", "-inf"))
  sprintf(
    '{"formula":%s,"cosines":%s,"rank":%d,"projected":%.7f,"estimates":%s,"separated":%d}',
    deparse(line), json(sprintf("%.7f", ifelse(lengths > 0, colSums(X * probe) / lengths, 0))),
    qr(X)$rank, sum(qr.fitted(qr(X), probe)^2),
    json(dQuote(ifelse(is.na(estimate), "aliased", estimate), FALSE)),
    sum(abs(fit$linear.predictors) > 17)
  )
}
lines <- grep("^#", readLines("formulas.txt"), value = TRUE, invert = TRUE)
writeLines(c("[", paste(sapply(lines, answer), collapse = ",\n"), "]"), "answers.json")
