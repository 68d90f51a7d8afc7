"""The structural topic model of Roberts, Stewart and Airoldi, fitted by variational EM.

    η_d ~ Normal(Γ'x_d, Σ),  θ_d = softmax(η_d, 0),  counts_d ~ Multinomial(θ_d β[level_d])

`fitting` runs the loop over `expectation` (η), `prevalence` (Γ and Σ) and `content` (β).
"""

from rxlens.topics.corpus import Corpus, Factor
from rxlens.topics.fitting import Fit, fit
from rxlens.topics.model import TopicModel, Unseen
from rxlens.topics.selection import Candidate, search

__all__ = ["Candidate", "Corpus", "Factor", "Fit", "TopicModel", "Unseen", "fit", "search"]
