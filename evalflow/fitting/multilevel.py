"""Linear models with a random intercept, and any random slopes, for each group; fitted by REML."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from evalflow.errors import counted
from evalflow.fitting import assumptions
from evalflow.fitting.basis import Basis
from evalflow.fitting.design import Design
from evalflow.fitting.fits import PERFECT_FIT, FitFailure, MultilevelFit
from evalflow.fitting.forms import MultilevelModel, RegressionModel
from evalflow.fitting.reml import Likelihood
from evalflow.fitting.sample import Floats, Indices, Sample
from evalflow.fitting.sandwich import EstimatingEquations, cross_products
from evalflow.fitting.standard_errors import RobustErrors, StandardErrors, widest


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
        self.random_design = Design.for_regression(spec.random_slopes, sample)
        self.groups = sample.group.present()
        self._refuse_too_few_rows()

        fixed = design.matrix(sample)
        self.basis = Basis.of(fixed, design.terms)
        fixed = self.basis.project(fixed)
        random = self.random_design.matrix(sample)
        self.random_basis = Basis.of(random, self.random_design.terms)
        random = self.random_basis.project(random)

        # Fitting what least squares leaves over keeps the cross-products free of cancellation.
        start = fixed.T @ sample.target / len(sample)
        left_over = sample.target - fixed @ start
        if left_over.std() <= PERFECT_FIT * np.abs(sample.target).max():
            raise FitFailure("singular_fit", "singular fit: the features leave no variance to explain")
        self.likelihood = Likelihood.of(fixed, random, left_over, sample.group.dense())
        self.theta = self.likelihood.maximise()
        self.profile = self.likelihood.profile(self.theta)
        self.solution = start + self.profile.coefficients

    def predict(self, sample: Sample) -> dict[str, Floats]:
        """A group that was seen in training adds its own effects; a new one gets the population's prediction."""
        assert sample.group is not None
        # A new group has the position -1, which reads the row of zeros that is added at the end.
        by_group = np.pad(self.profile.group_effects, ((0, 1), (0, 0)))
        effects = by_group[sample.group.positions_in(self.groups)]
        random = self.random_basis.project(self.random_design.matrix(sample))
        return {"prediction": self._fixed_part(sample) + np.einsum("ij,ij->i", random, effects)}

    def describe(self) -> MultilevelFit:
        to_terms = self.basis.to_terms
        variance = self.profile.residual_variance
        root = self.likelihood.root(self.theta) * np.sqrt(variance)
        random_root = self.random_basis.to_terms @ root
        unrestricted = replace(self.likelihood, restricted=False)
        unrestricted_theta = unrestricted.search([self.theta])
        return MultilevelFit(
            rows=len(self.sample),
            confidence=self.confidence,
            terms=self.design.terms,
            coefficients=to_terms @ self.solution,
            covariance=to_terms @ self.errors.covariance @ to_terms.T,
            model_covariance=to_terms @ self.profile.covariance @ to_terms.T,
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
            log_likelihood=float(np.linalg.slogdet(to_terms)[1] - self.profile.deviance / 2),
            unrestricted_log_likelihood=-unrestricted.profile(unrestricted_theta).deviance / 2,
            groups=len(self.groups),
            random_terms=self.random_design.terms,
            random_covariance=random_root @ random_root.T,
            residual_variance=variance,
            fixed_variance=float(self._fixed_part(self.sample).var(ddof=1)),
            group_variance=float(np.square(root).sum()),  # the mean of zᵀGz, since the basis is orthonormal
        )

    @cached_property
    def errors(self) -> StandardErrors:
        assert self.sample.group is not None
        own = StandardErrors(
            self.profile.covariance, self._satterthwaite(), "the model's own, on Satterthwaite's degrees of freedom"
        )
        if self.spec.errors:
            return own
        with np.errstate(all="ignore"):
            return self._widened(own, self.sample.group.dense())

    def _widened(self, own: StandardErrors, group: Indices) -> StandardErrors:
        equations = self._whitened_equations(group)
        robust = RobustErrors(equations, self.design.terms, own.covariance, own.df)
        needed = [robust.for_times(self.sample.times, group, "groups")]
        if not needed[0] and assumptions.groups_differ_more(equations, group, own.covariance):
            needed.append(robust.widened_by_cluster(group, "group_differences", "groups"))
        if assumptions.has_unequal_variance(equations, self.profile.residual_variance):
            needed.append(robust.widened_by_row("heteroscedasticity"))
        return widest(needed) or own

    def _whitened_equations(self, group: Indices) -> EstimatingEquations:
        """The fit as least squares, on rows that would be independent if the model were right.

        A group's covariance is I + AAᵀ. Its inverse root is I − A f(AᵀA) Aᵀ, with f(λ) = 1 / (1 + λ + √(1 + λ)).
        """
        fixed = self.basis.project(self.design.matrix(self.sample))
        data = np.column_stack([fixed, self.sample.target - fixed @ self.solution])
        loadings = self.random_basis.project(self.random_design.matrix(self.sample)) @ self.likelihood.root(self.theta)
        values, vectors = np.linalg.eigh(cross_products(group, loadings, loadings))
        shrink = (vectors / (1 + values + np.sqrt(1 + values))[:, None, :]) @ vectors.transpose(0, 2, 1)
        shared = shrink @ cross_products(group, loadings, data)
        for effect, loading in enumerate(loadings.T):
            data -= loading[:, None] * shared[group, effect]
        basis = data[:, :-1]
        ones = np.ones(len(basis))
        return EstimatingEquations(
            basis=basis,
            residual=data[:, -1],
            precision=ones,
            variance=ones,
            information=basis.T @ basis,
            to_terms=self.basis.to_terms,
        )

    def _fixed_part(self, sample: Sample) -> Floats:
        return self.basis.project(self.design.matrix(sample)) @ self.solution

    def _satterthwaite(self) -> Floats:
        """Each coefficient's degrees of freedom, from the uncertainty of its own variance (Satterthwaite, 1946)."""
        hessian, covariance_gradient = self.likelihood.derivatives(self.theta)
        to_terms = self.basis.to_terms
        variances = np.diag(to_terms @ self.profile.covariance @ to_terms.T)
        log_gradient = np.diagonal(to_terms @ covariance_gradient @ to_terms.T, axis1=1, axis2=2) / variances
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
