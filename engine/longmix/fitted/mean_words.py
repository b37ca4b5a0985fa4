"""The model's mean in words."""

from longmix.design.encoding import Encoding


def sum_of_terms(encoding: Encoding) -> str:
    """Completes "... is"."""
    terms = ["an intercept"] * encoding.has_intercept + [term.label for term in encoding.terms]
    offset = ", plus the offset" if encoding.formula.fixed.offsets else ""
    return f"the sum of {', '.join(terms) or 'no terms'}{offset}"


def mean_words(encoding: Encoding, link: str = "identity") -> str:
    of_link = "" if link == "identity" else f"{link} of the "
    return f"The {of_link}mean of {encoding.response_name} is {sum_of_terms(encoding)}."
