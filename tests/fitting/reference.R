# Writes reference.json: what R gives on the example data, under evalflow's metric ids.
# Run from the project's root: Rscript tests/fitting/reference.R
suppressMessages({library(lavaan); library(lmerTest); library(sandwich); library(lmtest); library(jsonlite)})

birds <- read.csv("configs/data/penguins.csv")
birds$nest <- paste(birds$island, birds$year, birds$species)
days <- read.csv("configs/data/cancellations.csv")
days$month <- substr(days$date, 1, 7)
exact <- glm.control(epsilon = 1e-14, maxit = 100)

spell <- function(terms) {
  terms <- sub("(Intercept)", "intercept", terms, fixed = TRUE)
  gsub("(species|sex|origin)([A-Za-z]+)", "\\1[\\2]", terms)
}
by_term <- function(name, values) setNames(as.list(values), sprintf("fit.%s(term=%s)", name, spell(names(values))))
table_of <- function(m, v = vcov(m), df = if (inherits(m, "glm")) Inf else m$df.residual) {
  tests <- coeftest(m, v, df = df)
  c(by_term("coefficient", as.data.frame(t(cbind(coef(m), confint(tests))))),
    by_term("std_error", tests[, 2]), by_term("statistic", tests[, 3]), by_term("p_value", tests[, 4]))
}
criteria <- function(m) list(fit.log_likelihood = c(logLik(m)), fit.aic = AIC(m), fit.bic = BIC(m))
converged <- function(m) update(m, start = coef(m))
glm_values <- function(m) c(table_of(m), criteria(m), fit.deviance = m$deviance, fit.null_deviance = m$null.deviance,
  fit.pearson_chi2 = sum(resid(m, "pearson")^2),
  fit.likelihood_ratio_p = pchisq(m$null.deviance - m$deviance, m$rank - 1, lower.tail = FALSE))

out <- list()
m <- lm(body_mass_g ~ flipper_length_mm + species + flipper_length_mm:species, birds)
out$interaction <- c(table_of(m), criteria(m), by_term("vif", diag(solve(cor(model.matrix(m)[, -1])))),
  fit.r2 = summary(m)$r.squared, fit.f = summary(m)$fstatistic[[1]], fit.breusch_pagan_p = bptest(m)$p.value[[1]])
out$slopes_by_level <- table_of(lm(body_mass_g ~ flipper_length_mm:species, birds))
m <- lm(body_mass_g ~ flipper_length_mm + sex, birds)
out$prediction_interval <- unname(predict(m, birds[1:3, ], interval = "prediction", level = 0.9))
nests <- length(unique(birds$nest))
out$clustered <- c(table_of(m, vcovCL(m, birds$nest, type = "HC1"), nests - 1),
  fit.f = waldtest(m, vcov = vcovCL(m, birds$nest, type = "HC1"))$F[2])
left_out <- sapply(unique(birds$nest), function(each) coef(update(m, subset = nest != each)) - coef(m))
out$jackknife <- table_of(m, tcrossprod(left_out) * (nests - 1) / nests, nests - 1)
m <- lm(body_mass_g ~ flipper_length_mm + sex, birds, weights = bill_depth_mm)
out$weighted <- c(table_of(m, vcovHC(m, "HC3")), fit.r2 = summary(m)$r.squared)

m <- converged(glm(sex == "male" ~ body_mass_g + bill_depth_mm + species, binomial, birds, control = exact))
out$logistic <- c(glm_values(m), by_term("odds_ratio", as.data.frame(t(exp(cbind(coef(m), confint.default(m)))))))
m <- converged(update(m, family = quasibinomial, weights = bill_length_mm))
out$weighted_logistic <- table_of(m, vcovHC(m, "HC3"))
m <- converged(glm(cancelled ~ visibility + origin + offset(log(scheduled)), poisson, days, control = exact))
out$poisson <- glm_values(m)
out$robust_poisson <- table_of(m, vcovHC(m, "HC3"))
out$clustered_poisson <- table_of(m, vcovCL(m, days$month, type = "HC1"), 11)

mixed <- function(formula, data) {
  m <- lmer(formula, data, control = lmerControl(optimizer = "bobyqa", optCtrl = list(rhobeg = 2e-2, rhoend = 1e-11)))
  tests <- coef(summary(m))
  reach <- qt(0.975, tests[, "df"]) * tests[, 2]
  g <- VarCorr(m)[[1]]
  z <- getME(m, "mmList")[[1]]
  parts <- c(var(predict(m, re.form = NA)), mean(rowSums((z %*% g) * z)), sigma(m)^2)
  c(by_term("coefficient", as.data.frame(t(tests[, 1] + cbind(0, -reach, reach)))), by_term("std_error", tests[, 2]),
    by_term("variance", c(diag(g), residual = parts[3])), fit.log_likelihood = c(logLik(m)),
    fit.aic = AIC(refitML(m)), fit.bic = BIC(refitML(m)), fit.icc = parts[2] / sum(parts[2:3]),
    fit.r2_marginal = parts[1] / sum(parts), fit.r2_conditional = sum(parts[1:2]) / sum(parts),
    fitted = list(unname(fitted(m)[1:3])))
}
out$random_intercept <- mixed(body_mass_g ~ flipper_length_mm + species + (1 | nest), birds)
out$random_slope <- mixed(temperature ~ wind_speed + origin + (wind_speed | month), days)

# In centimetres and kilograms, since lavaan's optimiser is sensitive to units.
body <- with(birds, data.frame(flipper = flipper_length_mm / 10, mass = body_mass_g / 1000, length = bill_length_mm / 10,
  depth = bill_depth_mm, male = as.numeric(sex == "male"), gentoo = as.numeric(species == "Gentoo")))
sem_of <- function(model, ...) lavaan(model, body, auto.var = TRUE, optim.method = "GN", optim.gn.tol.x = 1e-10, ...)
paths <- function(model) {
  m <- sem_of(model)
  pair <- function(name, rows, values) setNames(as.list(values), sprintf("fit.%s(from=%s, to=%s)", name, rows$rhs, rows$lhs))
  spans <- function(rows) as.data.frame(t(rows[c(grep("^est", names(rows), value = TRUE), "ci.lower", "ci.upper")]))
  found <- parameterEstimates(m)
  arrows <- found[found$op == "~", ]
  errors <- found[found$op == "~~" & found$lhs != found$rhs & found$se > 0, ]
  # The errors of standardized values allow for the sampling of the exogenous variables.
  scaled <- subset(standardizedSolution(sem_of(paste(model, "; male ~~ gentoo"), fixed.x = FALSE)), op == "~")
  index <- fitMeasures(m, fm.args = list(rmsea.ci.level = 0.95))
  r2 <- lavInspect(m, "r2")
  c(pair("coefficient", arrows, spans(arrows)), pair("std_error", arrows, arrows$se),
    pair("residual_covariance", errors, spans(errors)), pair("standardized", scaled, spans(scaled)),
    setNames(as.list(r2), sprintf("fit.r2(to=%s)", names(r2))),
    setNames(as.list(index[c("chisq", "df", "cfi", "tli", "srmr", "aic", "bic")]), paste0("fit.", c("chi2", "df", "cfi", "tli", "srmr", "aic", "bic"))),
    list(fit.rmsea = unname(index[c("rmsea", "rmsea.ci.lower", "rmsea.ci.upper")]),
      `fit.indirect_effect(from=male, to=mass)` = spans(found[found$op == ":=", ])[[1]],
      `fit.implied_correlation(from=depth, to=mass)` = lavInspect(m, "cor.ov")["depth", "mass"]))
}
shape <- "flipper ~ a * male + gentoo; depth ~ male + gentoo; mass ~ b * flipper + male; indirect := a * b"
out$path <- paths(shape)
out$correlated_residuals <- paths(paste(shape, "; flipper ~~ depth; depth ~~ mass"))
out$instrument <- paths(paste(shape, "; flipper ~~ mass"))
out$likelihood_ratio <- unname(unlist(lavTestLRT(sem_of(shape), sem_of(paste(shape, "; flipper ~~ mass")))[2, c(5, 8)]))

write_json(out, "tests/fitting/reference.json", digits = I(12), auto_unbox = TRUE, pretty = TRUE)
