"""Cut a script into the tokens of bashlex's grammar.

bashlex's grammar is sound, but its tokenizer misreads quoting, substitutions and heredocs. So this scanner
takes the tokenizer's place, and packs each simple command, `[[ ]]` and `(( ))` into a single token.
"""

import re

from corral.shell.limits import Budget, ParseError, check_size, deeper
from corral.shell.parsing import grammar
from corral.shell.parsing.lalr import NEWLINE, Token
from corral.shell.parsing.syntax import (
    Arithmetic,
    Assignment,
    Broken,
    Node,
    Redirect,
    Sequence,
    Simple,
    Test,
    Text,
    Word,
    bare,
)
from corral.shell.parsing.words import WordReader

# Blanks and a comment, then a redirection with its descriptor, or another operator.
_NEXT = re.compile(
    r"(?:[ \t]|\\\n)*+(?:#.*)?"
    r"(((?:[0-9]|\\\n)++|\{(?:[][\w]|\\\n)++\}(?:\\\n)*+|)"
    r"(<<[<-]?|<[&>]|>[>&|]|[<>](?!\())|(&>>?)|;;&|;[;&]?|&&?|\|[|&]?|[()\n]|)"
)
_ASSIGNED = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(\+?=|\[)")

_KEYWORDS = "if then elif else fi case in esac for select while until do done function coproc".split()
_TOKENS = {
    text: Token(name, text)
    for text, name in {
        "&&": "AND_AND",
        "||": "OR_OR",
        "|": "BAR",
        "|&": "BAR_AND",
        "&": "AMPERSAND",
        ";": "SEMICOLON",
        ";;": "SEMI_SEMI",
        ";&": "SEMI_AND",
        ";;&": "SEMI_SEMI_AND",
        "(": "LEFT_PAREN",
        ")": "RIGHT_PAREN",
        "{": "LEFT_CURLY",
        "}": "RIGHT_CURLY",
        "!": "BANG",
        "[[": "COND_START",
        "]]": "COND_END",
        ">": "GREATER",
        **{word: word.upper() for word in _KEYWORDS},
    }.items()
}
_ENDS_COMPOUND = frozenset(["RIGHT_PAREN", "RIGHT_CURLY", "FI", "ESAC", "DONE", "COND_END", "ARITH_CMD"])
_COMMAND_STEPS = 10


def parse(text: str, budget: Budget, depth: int = 0) -> Node:
    """The tree of a script. From the first line that is not bash on, it is one `Broken`."""
    check_size(text)
    return Scanner(text, budget, depth).script()


def parse_document(text: str, budget: Budget, depth: int) -> Word:
    """Text that bash expands as it does a heredoc: a prompt, an array's index."""
    return Scanner(text, budget, depth).document()


class Scanner(WordReader):
    def __init__(self, text: str, budget: Budget, depth: int) -> None:
        super().__init__(text, budget, depth)
        self._tokens: list[Token] = []
        # Heredocs whose bodies start on the next line.
        self._awaited: list[Redirect] = []
        self._closer = ""
        self._last_redirect: Token | None = None

    def script(self) -> Node:
        self.budget.spend(30)
        tokens = self._tokens
        errors = []
        try:
            self._scan()
        except ParseError as error:
            errors.append(error)
            while tokens and tokens[-1] is not NEWLINE:
                tokens.pop()
        nodes: list[Node] = []
        try:
            for node in grammar.commands(tokens):
                nodes.append(node)
        except ParseError as error:
            errors.append(error)
        for redirect in self._awaited:
            redirect.word = ()
        return Sequence([*nodes, Broken(str(errors[0]))] if errors else nodes)

    def script_in(self, text: str) -> Node:
        return Scanner(text, self.budget, deeper(self.depth)).script()

    def commands_until(self, closer: str) -> Node:
        outer = self._tokens, self._awaited, self._closer, self.depth
        self._tokens, self._awaited, self._closer, self.depth = [], [], closer, deeper(self.depth)
        try:
            if not self._scan():
                raise ParseError(f"a {closer} is missing")
            outer[1].extend(self._awaited)
            return Sequence(list(grammar.commands(self._tokens)))
        finally:
            self._tokens, self._awaited, self._closer, self.depth = outer

    def array_words(self) -> list[Word]:
        words = []
        while self._skip_lines() != ")":
            words.append(self._required_word())
        self.at += 1
        return words

    def _scan(self) -> bool:
        """Add tokens up to the closer, and say whether there was one."""
        floor = self.depth
        while True:
            operator = self._operator()
            if self.at >= len(self.text):
                return False
            self.budget.spend(3)
            if operator == "\n":
                self._newline()
                self._tokens.append(NEWLINE)
                continue
            if operator == "(" and (expression := self.arithmetic()) is not None:
                self._tokens.append(Token("ARITH_CMD", _arithmetic_test(expression)))
                continue
            if "<" in operator or ">" in operator:
                self._redirection_first()
                continue
            self.at += len(operator)
            mark = operator or self._keyword_or_command()
            if mark == self._closer and mark and self.depth == floor:
                return True
            if mark:
                self._mark(mark, floor)

    def _mark(self, mark: str, floor: int) -> None:
        """Add an operator or a keyword, and read the special syntax that follows some of them."""
        self._emit(mark)
        if mark in ("(", "{"):
            self.depth = deeper(self.depth)
        elif mark in (")", "}"):
            self.depth = max(floor, self.depth - 1)
        elif mark in (";;", ";&", ";;&"):
            self._patterns()
        elif mark == "case":
            self._case_head()
        elif mark in ("for", "select"):
            self._loop_head()
        elif mark == "function":
            self._function_head()
        elif mark == "[[":
            self._condition()
        elif mark == "coproc":
            self._match(
                r"(?:[ \t]+(?!(?:if|while|until)\b)\w+(?=[ \t]*\(|[ \t]+(?:\{|if|while|until|for|case)\s))?"
            )

    def _emit(self, mark: str) -> None:
        self._tokens.append(_TOKENS[mark])

    def _operator(self) -> str:
        """Move to the next word or operator. If it is an operator, return it."""
        found = _NEXT.match(self.text, self.at)
        assert found
        self.at = found.start(1)
        return found[1]

    def _skip_lines(self) -> str:
        while (operator := self._operator()) == "\n":
            self._newline()
        return operator

    def _take_keyword(self, keyword: str) -> bool:
        follows = self.peek(len(keyword))
        return follows in " \t\n;&|()<>" and self.take(keyword)

    def _required_word(self, *, regex: bool = False) -> Word:
        operator = self._operator()
        word = self.word(regex=regex)
        if not word:
            raise ParseError(f"a word is missing before {f'`{operator}`' if operator.strip() else 'the end'}")
        return word

    def _keyword_or_command(self) -> str:
        """Return the keyword that comes next, or else add the simple command that does."""
        if self.text.startswith("!(", self.at):
            self.at += 1
            return "!"
        command = Simple()
        self._element(command)
        keyword = bare(command.words[0]) if command.words else ""
        if keyword == "!" and (self._operator() in (";", "\n") or not self.peek()):
            command = Simple()  # bash allows it with nothing to negate
        elif keyword in _TOKENS:
            return keyword
        if keyword == "time" and not (self._tokens and self._tokens[-1].type in ("BAR", "BAR_AND")):
            # It changes nothing about what follows. But in other shells it is a program, with options.
            start = self.at
            self._match(r"(?:[ \t]+-p(?=\s))?(?:[ \t]+--(?=\s))?")
            operator = self._operator()
            if self.peek() != "-" and operator not in (";", "\n"):
                return ""
            self.at = start
        self._finish(command)
        return ""

    def _redirection_first(self) -> None:
        last = self._tokens[-1] if self._tokens else NEWLINE
        ends_patterns = last.type == "RIGHT_PAREN" and isinstance(self._tokens[-2:][0].value, tuple)
        if (last.type in _ENDS_COMPOUND and not ends_patterns) or last is self._last_redirect:
            token = Token("WORD", self._redirect())
            self._tokens += [_TOKENS[">"], token]
            self._last_redirect = token
        else:
            self._finish(Simple())

    def _finish(self, command: Simple) -> None:
        self.budget.spend(_COMMAND_STEPS)
        while True:
            operator = self._operator()
            if "<" in operator or ">" in operator:
                command.redirects.append(self._redirect())
            elif operator or self.at >= len(self.text):
                break
            else:
                self._element(command)
        if operator != "(":
            self._tokens.append(Token("WORD", command))
            return
        names_function = len(command.words) == 1 and not (command.assignments or command.redirects)
        self._tokens.append(Token("WORD", command.words[0] if names_function else command))
        if not (names_function and self._empty_parentheses()):
            raise ParseError("unexpected `(`")

    def _element(self, command: Simple) -> None:
        """Read a word, which before the program's name may be an assignment."""
        head = None if command.words else _ASSIGNED.match(self.text, self.at)
        if not head:
            word = self.word()
            split = None if command.words or type(word[0]) is not Text else _continued_assignment(word)
            if split:
                command.assignments.append(split)
            else:
                command.words.append(word)
            return
        self.at = head.end()
        index = self.enclosed("[", "]") if head[2] == "[" else None
        appends = head[2] == "+=" or (index is not None and self.take("+="))
        if index is not None and not appends and not self.take("="):
            command.words.append((Text(head[0], False), *index, Text("]", False), *self.word()))
            return
        # Step back to the `=`: only after one does `(` open an array.
        self.at -= 1
        equals, *value = self.word()
        rest = [Text(equals.source[1:], False)] if equals.source[1:] else []
        command.assignments.append(Assignment(head[1], index, appends, (*rest, *value)))

    def _redirect(self) -> Redirect:
        found = _NEXT.match(self.text, self.at)
        assert found
        self.at = found.end()
        operator = found[3] or found[4]
        closes = operator in ("<&", ">&") and self.take("-")
        redirect = Redirect(
            (found[2] or "").replace("\\\n", ""),
            operator,
            (Text("-", False),) if closes else self._required_word(),
        )
        if operator in ("<<", "<<-"):
            self._awaited.append(redirect)
        return redirect

    def _newline(self) -> None:
        self.at += 1
        awaited, self._awaited[:] = self._awaited[:], []
        for redirect in awaited:
            delimiter = "".join(part.source for part in redirect.word)
            literal = any(part.quoted for part in redirect.word)
            body = self._heredoc(delimiter, literal, strips_tabs=redirect.operator == "<<-")
            redirect.word = (Text(body, True),) if literal else parse_document(body, self.budget, self.depth)

    def _heredoc(self, delimiter: str, literal: bool, *, strips_tabs: bool) -> str:
        lines = []
        while self.at < len(self.text):
            start = self.at
            whole = self._line(joins=not literal)
            line = whole.lstrip("\t") if strips_tabs else whole
            if delimiter in (line, whole):
                break
            # bash lets the parenthesis that ends a substitution follow the delimiter.
            if self._closer == ")" and line.startswith(delimiter) and ")" in line[len(delimiter) :]:
                self.at = start + len(whole) - len(line) + len(delimiter)
                break
            lines.append(line + "\n")
        return "".join(lines)

    def _line(self, *, joins: bool) -> str:
        pieces: list[str] = []
        while True:
            self.budget.spend(2)
            end = self.text.find("\n", self.at)
            piece = self.text[self.at : end] if end >= 0 else self.text[self.at :]
            self.at = min(self.at + len(piece) + 1, len(self.text))
            if not (joins and end >= 0 and (len(piece) - len(piece.rstrip("\\"))) % 2):
                return "".join([*pieces, piece])
            pieces.append(piece[:-1])

    def _empty_parentheses(self) -> bool:
        found = bool(self._match(r"(?:\([ \t]*\))?")[0])
        if found:
            self._tokens += [_TOKENS["("], _TOKENS[")"]]
        return found

    def _function_head(self) -> None:
        self._tokens.append(Token("WORD", self._required_word()))
        self._operator()
        self._empty_parentheses()

    def _loop_head(self) -> None:
        self._operator()
        if (expression := self.arithmetic()) is not None:
            self._tokens.append(Token("ARITH_FOR_EXPRS", _loop_test(expression)))
            return
        self._tokens.append(Token("WORD", self._required_word()))
        self._skip_lines()
        if self._take_keyword("in"):
            self._emit("in")
            while not self._operator() and self.at < len(self.text):
                self._tokens.append(Token("WORD", self.word()))

    def _case_head(self) -> None:
        self._tokens.append(Token("WORD", self._required_word()))
        self._skip_lines()
        if not self._take_keyword("in"):
            raise ParseError("`in` is missing after `case`")
        self._emit("in")
        self._patterns()

    def _patterns(self) -> None:
        self._skip_lines()
        if self._take_keyword("esac"):
            self._emit("esac")
            return
        self.take("(")
        while True:
            self._tokens.append(Token("WORD", self._required_word()))
            self._operator()
            if self.take(")"):
                self._emit(")")
                return
            if not self.take("|"):
                raise ParseError("a ) is missing after a pattern of `case`")
            self._emit("|")

    def _condition(self) -> None:
        words: list[Word] = []
        is_single = True
        while True:
            operator = self._skip_lines()
            if self._take_keyword("]]"):
                break
            regex = bool(words) and bare(words[-1]) == "=~"
            if not regex and operator.lstrip("0123456789") in ("&&", "||", "(", ")", "<", ">"):
                self.budget.spend(2)
                self.at += len(operator)
                is_single = False
            else:
                words.append(self._required_word(regex=regex))
        self._tokens += [Token("COND_CMD", Test(words, is_single=is_single)), _TOKENS["]]"]]


def _arithmetic_test(expression: Word) -> Test:
    return Test([(Arithmetic("$((...))", True, expression),)], is_arithmetic=True)


def _loop_test(expressions: Word) -> Node:
    """The head of `for ((start; condition; step))`. Only a constant condition, or none, is decided."""
    test = _arithmetic_test(expressions)
    endless = re.fullmatch(
        r"[^;]*;\s*(?:[1-9][0-9]*\s*)?;[^;]*", "".join(part.source for part in expressions)
    )
    return Sequence([test, _arithmetic_test((Text("1", False),))]) if endless else test


def _continued_assignment(word: Word) -> Assignment | None:
    """An assignment whose name is broken across lines."""
    head = None if word[0].quoted else _ASSIGNED.match(word[0].source)
    if not head or head[2] == "[":
        return None
    return Assignment(head[1], None, head[2] == "+=", (Text(word[0].source[head.end() :], False), *word[1:]))
