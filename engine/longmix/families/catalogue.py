"""The families, by the name that a spec gives."""

from longmix.families.beta import Beta
from longmix.families.binomial import Binomial
from longmix.families.family import Family
from longmix.families.gamma import Gamma
from longmix.families.gaussian import Gaussian
from longmix.families.negative_binomial import NegativeBinomial
from longmix.families.poisson import Poisson
from longmix.schemas.spec import FamilyName

FAMILIES: dict[FamilyName, type[Family]] = {
    "gaussian": Gaussian,
    "gamma": Gamma,
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
    "binomial": Binomial,
    "beta": Beta,
}
