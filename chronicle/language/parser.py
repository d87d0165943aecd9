"""Parses a rule file, and words its syntax errors."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput, UnexpectedToken

from chronicle.language import advice
from chronicle.language.builder import Builder
from chronicle.language.diagnostics import Findings, Place, RuleError, fault
from chronicle.language.functions import check_function
from chronicle.language.syntax import Node

LONGEST_FILE = 4_000_000  # characters
_MOST_SYNTAX_ERRORS = 20
_DECLARATION = re.compile(
    r"^[ \t]*(?:private|const|calendar|model|plan|chronicle|state|domain|message|attribute)[ \t]+[\w\"']",
    re.MULTILINE,
)
_OPERAND_ENDS = {"NAME", "NUMERAL", "VARIABLE", "STRING", "RPAR"}


def parse(text: str, file: str, findings: Findings) -> list[Node]:
    """The declarations of a file. After a syntax error, parsing goes on at the next declaration."""
    source = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if len(source) > LONGEST_FILE:
        message = f"a rule file may hold {LONGEST_FILE:,} characters"
        raise fault(Place(file, source, 0, 1, 1), message, "split it into several files")
    if foreign := re.search("[\0\ud800-\udfff]", source):
        place = _place(file, source.encode(errors="replace").decode().replace("\0", ""), foreign.start(), 1)
        raise fault(place, "the file is not UTF-8 text", "save it as UTF-8")
    builder = Builder(file, source)
    declarations: list[Node] = []
    stretches, failures = [(0, len(source))], 0
    while stretches and failures < _MOST_SYNTAX_ERRORS:
        start, end = stretches.pop()
        try:
            trees = _parse_from(start, source[:end], file).children
        except RuleError as error:
            findings.errors += error.diagnostics if end == len(source) else []  # a cut inside a comment
            failures += 1
            stretches += _around(error.diagnostics[0].place.start, start, end, source)
            continue
        for tree in trees:
            with findings:
                declarations.append(builder.build(tree))
    return sorted(declarations, key=lambda node: node.place.start)


def _around(error: int, start: int, end: int, source: str) -> list[tuple[int, int]]:
    """The whole declarations before a syntax error, and those after it."""
    starts = [found.start() for found in _DECLARATION.finditer(source, start, end) if found.start() > start]
    before, after = [at for at in starts if at < error], [at for at in starts if at >= error]
    return [(at, end) for at in after[:1]] + [(start, at) for at in before[-1:]]


@cache
def _lark() -> Lark:
    """Building the tables takes longer than all the rest of a start, so Lark keeps them beside the bytecode."""
    folder = files("chronicle.grammar")
    tables = str(folder / "__pycache__" / "crs.lark.cache")
    return Lark.open(
        str(folder / "crs.lark"), start="file", parser="lalr", propagate_positions=True, cache=tables
    )


def _parse_from(start: int, source: str, file: str) -> Tree[Token]:
    # Blanks stand for what is skipped, so that every position stays true.
    parser: Any = _lark().parse_interactive(re.sub(r"[^\n]", " ", source[:start]) + source[start:])
    stack = parser.parser_state.value_stack
    previous = Token("START", "", line=0)
    try:
        for token in parser.iter_parse():
            opens_line = token.type == "MINUS" and token.line != previous.end_line
            if opens_line and previous.type in _OPERAND_ENDS and not _unclosed(stack, "([]"):
                parser.feed_token(Token.new_borrow_pos("SEMICOLON", ";", token))
            previous = token
        tree: Tree[Token] = parser.feed_eof(previous)
    except UnexpectedInput as error:
        raise _explain(error, parser.accepts(), stack, source, file) from None
    return tree


def _unclosed(stack: list[object], brackets: str) -> Token | None:
    """The innermost bracket that the parser is still inside. One on top of the stack has just closed."""
    tokens = [item for item in stack if isinstance(item, Token)]
    if stack and stack[-1] == ")":
        tokens = tokens[: max((index for index, token in enumerate(tokens) if token == "("), default=0)]
    return next((token for token in reversed(tokens) if token in tuple(brackets)), None)


def _place(file: str, source: str, start: int, length: int) -> Place:
    return Place(file, source, start, start + length, source.count("\n", 0, start) + 1)


def _explain(
    error: UnexpectedInput, accepted: set[str], stack: list[object], source: str, file: str
) -> RuleError:
    pending = [item for item in stack if isinstance(item, Token)]
    for call in pending:
        if call.type == "FUNCTION":
            check_function(call, _place(file, source, call.start_pos or 0, len(call)))
    inside = _unclosed(stack, "([{")
    opening = _place(file, source, inside.start_pos or 0, 1) if inside else None
    if not isinstance(error, UnexpectedToken) or error.token.type != "$END":
        return advice.unexpected(
            _place(file, source, error.pos_in_stream or 0, 1), accepted, pending, opening
        )
    if opening:
        return fault(opening, f"the file ends before this '{inside}' is closed")
    return fault(
        _place(file, source, len(source.rstrip()), 1), "the file ends too early", advice.expected(accepted)
    )
