"""Formula text to a tree, by recursive descent with R's precedence. From the loosest binding to the tightest:

~      | ||      + -      * /      :      a leading sign      ^
"""

import math
import re
from typing import NamedTuple

from longmix.errors import InputError
from longmix.formula.functions import Argument, Constant, make_call, require_known
from longmix.formula.syntax import (
    PLAIN_NAME,
    Chain,
    Expression,
    Name,
    Number,
    Parentheses,
    Signed,
    formula_error,
    name_text,
)

# Deeper than any model needs, and shallow enough for every recursive pass over the tree.
MAX_NESTING = 20

_TOKEN = re.compile(
    rf"""(?P<space>\s+)
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)L?
    | (?P<name>{PLAIN_NAME})
    | `(?P<quoted>[^`]+)`
    | (?P<symbol>\|\||\*\*|[-+*/:^|~(),=])""",
    re.VERBOSE,
)
_PRECEDENCE = (("|", "||"), ("+", "-"), ("*", "/"), (":",))
_UNSPACED = ("/", ":")
_FLAGS = {"TRUE": True, "T": True, "True": True, "FALSE": False, "F": False, "False": False}


class Token(NamedTuple):
    kind: str
    """`number`, `name`, `quoted`, `end`, or the symbol itself."""
    text: str
    position: int


def parse_sides(text: str) -> tuple[Expression, Expression]:
    """The expressions to the left and right of `~`."""
    parser = _Parser(text)
    if parser.next.kind == "~":
        raise formula_error("the response is missing. Write it before '~', as in y ~ t + (1 | id).", 0)
    left = parser.expression()
    parser.expect("~", "'~' after the response, as in y ~ t + (1 | id)")
    right = parser.expression()
    parser.expect("end", "an operator such as '+'")
    return left, right


def _tokens(text: str) -> list[Token]:
    tokens, position = [], 0
    while position < len(text):
        match = _TOKEN.match(text, position)
        if match is None:
            raise _stray_character(text[position], position)
        kind = str(match.lastgroup)
        if kind == "symbol":
            tokens.append(Token(match[kind].replace("**", "^"), match[kind], position))
        elif kind != "space":
            tokens.append(Token(kind, match[kind], position))
        position = match.end()
    return [*tokens, Token("end", "", position)]


def _stray_character(character: str, position: int) -> InputError:
    if character == "`":
        return formula_error("a backtick must be followed by a column name and a closing backtick.", position)
    advice = "Put a column name with unusual characters in backticks."
    if character in "<>":
        advice = "There are no comparisons: add a column, or for a broken line use bs(x, degree = 1, knots = 2)."
    return formula_error(f"{character!r} is not part of the formula language. {advice}", position)


def _number_text(value: float) -> str:
    return repr(value).removesuffix(".0")


class _Parser:
    def __init__(self, text: str) -> None:
        self.pending = _tokens(text)[::-1]
        self.depth = 0

    @property
    def next(self) -> Token:
        return self.pending[-1]

    def accept(self, *kinds: str) -> Token | None:
        return self.pending.pop() if self.next.kind in kinds else None

    def expect(self, kind: str, description: str) -> Token:
        if self.next.kind != kind:
            raise self.unexpected(description)
        return self.pending.pop()

    def unexpected(self, description: str) -> InputError:
        found = "the formula ends" if self.next.kind == "end" else f"found '{self.next.text}'"
        return formula_error(f"expected {description}, but {found}.", self.next.position)

    def expression(self, level: int = 0) -> Expression:
        if level == len(_PRECEDENCE):
            return self.operand()
        first, rest = self.expression(level + 1), []
        while operator := self.accept(*_PRECEDENCE[level]):
            rest.append((operator.kind, self.expression(level + 1)))
        if not rest:
            return first
        text = "".join((symbol if symbol in _UNSPACED else f" {symbol} ") + node.text for symbol, node in rest)
        return Chain(first.text + text, first.position, first, tuple(rest))

    def operand(self) -> Expression:
        """A signed or powered atom. Every recursion passes through here, so this is where depth is counted."""
        if self.depth > MAX_NESTING:
            problem = f"it is nested more than {MAX_NESTING} deep. Simplify it."
            raise formula_error(problem, self.next.position, "formula_too_large")
        self.depth += 1
        node: Expression
        if sign := self.accept("+", "-"):
            inner = self.operand()
            node = Signed(sign.kind + inner.text, sign.position, sign.kind, inner)
        else:
            node = self.atom()
            if self.accept("^"):
                power = self.operand()
                node = Chain(f"{node.text}^{power.text}", node.position, node, (("^", power),))
        self.depth -= 1
        return node

    def atom(self) -> Expression:
        if self.next.kind == "number":
            position, value = self.next.position, self.number()
            return Number(_number_text(value), position, value)
        if opening := self.accept("("):
            inner = self.expression()
            self.expect(")", "')'")
            return Parentheses(f"({inner.text})", opening.position, inner)
        name = self.accept("name", "quoted")
        if name is None:
            raise self.unexpected("a column, a number or '('")
        if name.kind == "name" and self.accept("("):
            return self.call(name)
        if name.kind == "name" and name.text == ".":
            raise formula_error("'.' for all other columns is not supported. Name each column.", name.position)
        return Name(name_text(name.text), name.position, name.text)

    def number(self) -> float:
        token = self.expect("number", "a number")
        if math.isinf(value := float(token.text)):
            raise formula_error(f"the number {token.text} is too large.", token.position)
        return value

    def call(self, name: Token) -> Expression:
        require_known(name.text, name.position)
        if self.next.text == "x":
            self.keyword()
        operand, arguments = self.expression(), []
        while self.accept(","):
            position, keyword = self.next.position, self.keyword()
            value, text = self.constant()
            arguments.append(Argument(keyword, value, f"{keyword} = {text}" if keyword else text, position))
        self.expect(")", "')'")
        return make_call(name.text, name.position, operand, arguments)

    def keyword(self) -> str | None:
        if self.next.kind != "name" or self.pending[-2].kind != "=":
            return None
        name = self.pending.pop()
        self.pending.pop()
        return name.text

    def constant(self) -> tuple[Constant, str]:
        if self.next.kind != "name":
            value = self.signed_number()
            return value, _number_text(value)
        if self.next.text in _FLAGS:
            flag = _FLAGS[self.pending.pop().text]
            return flag, str(flag).upper()
        if self.next.text != "c":
            raise self.unexpected("a number, TRUE, FALSE or a list such as c(1, 2)")
        self.pending.pop()
        self.expect("(", "'(' after c")
        values = [self.signed_number()]
        while self.accept(","):
            values.append(self.signed_number())
        self.expect(")", "')'")
        return tuple(values), f"c({', '.join(map(_number_text, values))})"

    def signed_number(self) -> float:
        sign = self.accept("+", "-")
        return -self.number() if sign and sign.kind == "-" else self.number()
