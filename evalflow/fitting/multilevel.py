"""Linear models with a random intercept, and any random slopes, for each group; fitted by REML."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from evalflow.errors import counted
from evalflow.fitting import assumptions
from evalflow.fitting.basis import Basis
from evalflow.fitting.clustered import Clustered
from evalflow.fitting.design import Design
from evalflow.fitting.fits import PERFECT_FIT, FitFailure, MultilevelFit
from evalflow.fitting.forms import MultilevelModel, RegressionModel
from evalflow.fitting.reml import Likelihood
from evalflow.fitting.sample import Floats, Sample
from evalflow.fitting.sandwich import EstimatingEquations
from evalflow.fitting.standard_errors import RobustErrors, StandardErrors, widest
from evalflow.fitting.whitened import Whitened


class Multilevel:
    """Making one fits it, or raises FitFailure."""

    result = MultilevelFit

    def __init__(self, spec: RegressionModel, design: Design, sample: Sample, confidence: float) -> None:
        assert sample.group is not None
        assert isinstance(spec, MultilevelModel)
        self.spec = spec
        self.design = design
        self.sample = sample
        self.confidence = confidence
        self.random_design = Design.for_regression(spec.random_slopes, sample, absorb=False)
        self.groups = sample.group.present()
        self._refuse_too_few_rows()

        self.group = sample.group.dense()
        self.basis, self.fixed = Basis.of(design, sample)
        self.random_basis, random = Basis.of(self.random_design, sample)
        self.random = random.dense()

        # Fitting what least squares leaves over keeps the cross-products free of cancellation.
        mean = sample.target.mean()
        start = self.basis.constant(mean) + self.fixed.totals(sample.target - mean) / len(sample)
        left_over = sample.target - self.fixed.times(start)
        if left_over.std() <= PERFECT_FIT * np.abs(sample.target).max():
            raise FitFailure("singular_fit", "singular fit: the features leave no variance to explain")
        self.likelihood = Likelihood.of(self.fixed, self.random, left_over, self.group)
        self.theta = self.likelihood.maximise()
        self.profile = self.likelihood.profile(self.theta)
        self.solution = start + self.likelihood.span @ self.profile.coefficients

    def predict(self, sample: Sample) -> dict[str, Floats]:
        """A group that was seen in training adds its own effects; a new one gets the population's prediction."""
        assert sample.group is not None
        # A new group has the position -1, which reads the row of zeros that is added at the end.
        by_group = np.pad(self.profile.group_effects, ((0, 1), (0, 0)))
        effects = by_group[sample.group.positions_in(self.groups)]
        of_group = np.einsum("ji,ij->i", self.random_basis.project(sample).dense(), effects)
        return {"prediction": self.basis.project(sample).times(self.solution) + of_group}

    def describe(self) -> MultilevelFit:
        variance = self.profile.residual_variance
        root = self.likelihood.root(self.theta) * np.sqrt(variance)
        random_root = self.random_basis.to_terms(root.T).T
        unrestricted = replace(self.likelihood, restricted=False)
        unrestricted_theta = unrestricted.search([self.theta])
        return MultilevelFit(
            rows=len(self.sample),
            confidence=self.confidence,
            terms=self.design.terms,
            coefficients=self.basis.to_terms(self.solution),
            covariance=self.basis.term_covariance(self.errors.covariance),
            model_covariance=self.basis.term_covariance(self._covariance),
            df=self.errors.df,
            no_error=self.errors.missing,
            clusters=self.errors.clusters,
            time_blocks=self.errors.time_blocks,
            textbook=self.spec.errors is not None,
            widened=self.errors.widened_for is not None,
            inflation=self.basis.inflation,
            target=self.sample.target,
            fitted=self.predict(self.sample)["prediction"],
            parameters=len(self.solution) + len(self.theta) + 1,
            # The restricted likelihood depends on the units of the terms, which the basis changed.
            log_likelihood=float(self.basis.log_determinant - self.profile.deviance / 2),
            unrestricted_log_likelihood=-unrestricted.profile(unrestricted_theta).deviance / 2,
            groups=len(self.groups),
            random_terms=self.random_design.terms,
            random_covariance=random_root @ random_root.T,
            residual_variance=variance,
            fixed_variance=float(self.fixed.times(self.solution).var(ddof=1)),
            group_variance=float(np.square(root).sum()),  # the mean of zᵀGz, since the basis is orthonormal
        )

    @cached_property
    def errors(self) -> StandardErrors:
        own = StandardErrors(
            self._covariance, self._satterthwaite(), "the model's own, on Satterthwaite's degrees of freedom"
        )
        if self.spec.errors:
            return own
        with np.errstate(all="ignore"):
            return self._widened(own)

    @cached_property
    def _covariance(self) -> Floats:
        return self.likelihood.covariance(self.profile)

    def _widened(self, own: StandardErrors) -> StandardErrors:
        equations = self._whitened_equations()
        groups = Clustered(equations, self.group)
        robust = RobustErrors(equations, self.design.terms, own.covariance, own.df)
        needed = [robust.for_times(self.sample.times, groups, "groups")]
        if not needed[0] and (evidence := assumptions.group_differences(groups, own.covariance)):
            needed.append(robust.widened_by_cluster(groups, evidence.cause("group_differences"), "groups"))
        if evidence := assumptions.unequal_variance(equations, self.profile.residual_variance):
            needed.append(robust.widened_by_row(evidence.cause("heteroscedasticity")))
        return widest(needed) or own

    def _whitened_equations(self) -> EstimatingEquations:
        matrix = Whitened.of(self.fixed, self.group, self.likelihood.root(self.theta).T @ self.random)
        ones = np.ones(len(self.sample))
        return EstimatingEquations(
            basis=self.basis,
            matrix=matrix,
            residual=matrix.whiten(self.sample.target - self.fixed.times(self.solution)),
            precision=ones,
            variance=ones,
            information=matrix.gram(None),
        )

    def _satterthwaite(self) -> Floats:
        """Each coefficient's degrees of freedom, from the uncertainty of its own variance (Satterthwaite, 1946)."""
        likelihood = self.likelihood
        hessian = likelihood.hessian(self.theta)
        gradient = likelihood.derivatives(
            self.theta, lambda each: self.basis.term_variances(likelihood.covariance(each))
        )
        log_gradient = gradient / self.basis.term_variances(self._covariance)
        # 1 / df is half the variance of the log of a coefficient's variance, which has two sources.
        from_theta = (log_gradient * np.linalg.solve(hessian, log_gradient)).sum(axis=0)
        from_residual_variance = 1 / self.likelihood.df
        return np.asarray(1 / (from_theta + from_residual_variance))

    def _refuse_too_few_rows(self) -> None:
        rows = len(self.sample)
        effects = len(self.groups) * len(self.random_design.terms)
        if len(self.groups) < 2:
            raise FitFailure("singular_fit", "singular fit: there is only one group")
        if rows <= max(effects, len(self.design.terms)):
            needed = f"{counted(effects, 'random effect')} and {counted(len(self.design.terms), 'term')}"
            raise FitFailure("singular_fit", f"singular fit: {counted(rows, 'row')} are too few for {needed}")
