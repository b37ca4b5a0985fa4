"""Changed specs. Formulas are rewritten from their parsed trees, which spell every name safely."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from longmix.formula.model import Grouping, RandomTerm, parse_formula
from longmix.formula.parser import parse_sides
from longmix.formula.syntax import Chain, Expression, Parentheses, Signed, name_text, summands_of, walk
from longmix.schemas.diagnostics import Suggestion
from longmix.schemas.spec import Spec


@dataclass(frozen=True)
class Block:
    """Random effects that are correlated with each other."""

    grouping: Grouping
    intercept: bool
    slopes: tuple[str, ...]

    @staticmethod
    def of(term: RandomTerm) -> "Block":
        return Block(term.grouping, term.effects.intercept, tuple(own.label for own in term.effects.terms))

    @property
    def text(self) -> str:
        effects = " + ".join(["1" if self.intercept else "0", *self.slopes])
        return f"({effects} | {':'.join(map(name_text, self.grouping))})"


def blocks_of(spec: Spec) -> list[Block]:
    return [Block.of(term) for term in parse_formula(spec.formula).random]


def suggest(description: str, spec: Spec, **changes: Any) -> Suggestion:
    return Suggestion(description=description, spec=spec.model_copy(update=changes))


def with_response(formula: str, response: str) -> str:
    return f"{response} ~ {parse_sides(formula)[1].text}"


def with_variable(formula: str, replaced: Collection[str], variable: str) -> str:
    """The variable takes the place of others throughout the fixed part, or is added if that has none of them."""
    response, fixed, random = _parts(formula)
    summands = [(sign, _substituted(node, replaced, variable)) for sign, node in fixed]
    if not any(own.text in replaced for own in parse_formula(formula).fixed.variables):
        summands.append(("+", variable))
    return _joined(response, summands, random)


def with_blocks(formula: str, blocks: Iterable[Block]) -> str:
    """Another random part. A block without effects is left out."""
    response, fixed, _ = _parts(formula)
    random = [block.text for block in blocks if block.intercept or block.slopes]
    return _joined(response, [(sign, node.text) for sign, node in fixed], random)


def simpler_random_parts(spec: Spec, grouping: Grouping, to_none: bool = True) -> Iterator[Suggestion]:
    """Ways to ask less of one grouping, from the smallest change to the largest."""
    blocks = blocks_of(spec)
    own, others = [b for b in blocks if b.grouping == grouping], [b for b in blocks if b.grouping != grouping]
    name, slopes = ":".join(grouping), [slope for block in own for slope in block.slopes]
    options = {
        f"Remove the random slope on {slope}.": [
            replace(block, slopes=tuple(other for other in block.slopes if other != slope)) for block in own
        ]
        for slope in reversed(slopes)
    }
    if any(block.intercept + len(block.slopes) > 1 for block in own):
        intercepts = [Block(grouping, True, ()) for block in own if block.intercept]
        apart = [Block(grouping, False, (slope,)) for slope in slopes]
        options[f"Make the random effects of '{name}' uncorrelated."] = intercepts + apart
    if len(slopes) > 1:
        options[f"Keep only a random intercept for '{name}'."] = [Block(grouping, True, ())]
    if own and to_none:
        options[f"Remove the random effects of '{name}'."] = []
    if (curve := spec.exposure_response) and spec.subject in grouping:
        for parameter in reversed(curve.random):
            fewer = curve.model_copy(update={"random": [other for other in curve.random if other != parameter]})
            yield suggest(f"Give every subject the same '{parameter}'.", spec, exposure_response=fewer)
    for description, simpler in options.items():
        yield suggest(description, spec, formula=with_blocks(spec.formula, simpler + others))


def _parts(formula: str) -> tuple[str, list[tuple[str, Expression]], list[str]]:
    response, right = parse_sides(formula)
    summands = summands_of(right)
    random = [node for _, node in summands if any(isinstance(p, Chain) and "|" in p.operator for p in walk(node))]
    return response.text, [own for own in summands if own[1] not in random], [node.text for node in random]


def _joined(response: str, fixed: Sequence[tuple[str, str]], random: Sequence[str]) -> str:
    summands = [*(fixed or [("+", "1")]), *(("+", text) for text in random)]
    return f"{response} ~ " + " ".join(f"{sign} {text}" for sign, text in summands).removeprefix("+ ")


def _substituted(node: Expression, replaced: Collection[str], variable: str) -> str:
    match node:
        case Parentheses():
            return f"({_substituted(node.operand, replaced, variable)})"
        case Signed():
            return node.sign + _substituted(node.operand, replaced, variable)
        case Chain():
            rest = (
                (sign if sign in ":/^" else f" {sign} ") + _substituted(own, replaced, variable)
                for sign, own in node.rest
            )
            return _substituted(node.first, replaced, variable) + "".join(rest)
    return variable if node.text in replaced else node.text
