"""Random awk programs, and text for them to read."""

WORDS = ["a", "b", "ab", "GET", "Get", "/x/y", "/x/z/", "a,b", "1.2.3", "12ms", '"q"', "x" * 20, "y" * 70]
WHOLE = ["0", "1", "7", "10", "007", "200", "404", "99999", "-3", "-"]
ODD = ["1.5", "0.1", ".5", "5.", "+4", "1e2", "0x1A", "inf", "4294967296", "-0", "é", "Éa", "5\r", "1" * 17, "\udcff"]
REGEXES = [
    "a",
    "^[45]",
    "^(GET|ab)$",
    "[0-9]+",
    "b$",
    r"\/",
    "x.*y",
    "[^a-z]",
    r"\.",
    "^a|0$",
    "[,.]",
    "^$",
    "a+b?",
    "é",
]
SEPARATORS = {
    "": " ",
    "-F,": ",",
    r"-F'\t'": "\t",
    "-F'[ ,]'": ",",
    "-F', *'": ", ",
    "-F'\"'": '"',
    "-v FS=: -v OFS=-": ":",
}


def text(rng, separator):
    columns = [rng.choice([WHOLE, WHOLE[:-2], WORDS, WORDS + WHOLE, WHOLE[1:5]]) for _ in range(5)]
    if rng.random() < 0.3:
        columns[rng.randrange(5)] = columns[0] + rng.sample(ODD, 2)
    if rng.random() < 0.3:
        columns[0] = [f"{rng.choice(['', 'k'])}{number}" for number in range(300)]
    sizes = rng.choice([[5], [5], [5, 5, 5, 4, 2, 0]])
    rows = (separator.join(map(rng.choice, columns[: rng.choice(sizes)])) for _ in range(rng.choice([0, 3, 90, 400])))
    return "".join(f"{row}\n" for row in rows).encode(errors="surrogateescape")


class Writer:
    def __init__(self, rng):
        self.rng = rng
        self.locals = []

    def pick(self, *choices):
        choice = self.rng.choice(choices)
        return choice() if callable(choice) else choice

    def field(self):
        return self.pick("$1", "$1", "$2", "$2", "$3", "$4", "$5", "$6", "$NF", *self.locals)

    def regex(self):
        return f"/{self.rng.choice(REGEXES)}/"

    def text(self, depth=2):
        if not depth:
            return self.pick(self.field, self.field, '"a"', '"404"', '""', "$0")

        def inner():
            return self.text(depth - 1)

        return self.pick(
            self.field,
            self.field,
            inner,
            lambda: f"({inner()} {self.pick(chr(34) + '-' + chr(34), '', 'NF')} {inner()})",
            lambda: f"substr({inner()}, {self.pick('1', '2', '0', 'NF')}{self.pick('', ', 2', ', -1', ', 0')})",
            lambda: f"{self.pick('tolower', 'toupper')}({inner()})",
            lambda: f"({self.test(depth - 1)} ? {inner()} : {inner()})",
            lambda: (
                f'sprintf("{self.pick("%d", "%5d", "%.2f", "%03d", "%g")}|%-3s", {self.number(depth - 1)}, {inner()})'
            ),
        )

    def number(self, depth=2):
        if not depth:
            return self.pick(self.field, self.field, "NF", "1", "0", "200", "0.5")

        def inner():
            return self.number(depth - 1)

        return self.pick(
            inner,
            lambda: f"({inner()} {self.pick('+', '-', '*')} {inner()})",
            lambda: f"({inner()} {self.pick('/', '%')} {self.pick('2', '100', '1024', inner)})",
            lambda: f"int({inner()} / 10)",
            lambda: f"length({self.text(depth - 1)})",
            lambda: f'index({self.text(depth - 1)}, "{self.pick("x", "0", "ab")}")',
            lambda: f"({self.test(depth - 1)})",
        )

    def value(self):
        return self.pick(self.text, self.text, self.number)

    def test(self, depth=2):
        sign = self.pick("==", "!=", "<", "<=", ">", ">=")
        simple = [
            lambda: f"({self.field()} {sign} {self.pick('0', '7', '200', '0.5', '-1', self.field, self.text(0), 'v')})",
            lambda: f"({self.text(depth and 1)} {self.pick('~', '!~')} {self.regex()})",
            lambda: f"({self.number(depth and 1)} {sign} {self.number(0)})",
            lambda: f"({self.regex()})",
            self.field,
        ]
        if not depth:
            return self.pick(*simple)
        return self.pick(
            *simple,
            lambda: f"({self.test(depth - 1)} {self.pick('&&', '||')} {self.test(depth - 1)})",
            lambda: f"(!{self.test(depth - 1)})",
        )

    def preparation(self):
        text, made = self.pick(
            ("", []),
            ("", []),
            lambda: (f"x = {self.value()};", ["x"]),
            lambda: (
                f"""m = split({self.text(0)}, p, {self.pick('"/"', "/[.,]/", '" "')});""",
                ["p[1]", "p[2]", "p[m]", "m"],
            ),
            lambda: (
                f'x = {self.field()}; {self.pick("sub", "gsub")}({self.regex()}, "{self.pick("", "[&]", "$")}", x);',
                ["x"],
            ),
            lambda: (f'gsub({self.regex()}, "{self.pick("", " ")}"{self.pick("", ", $2")});', []),
            lambda: (f'if ({self.test(0)}) x = {self.text(1)}; else x = "none";', ["x"]),
            lambda: (f"if ({self.test(0)}) next;", []),
        )
        self.locals += made
        return text

    def printing(self):
        return self.pick(
            "print",
            lambda: f"print {self.value()}",
            lambda: f"print {self.value()}, {self.value()}",
            lambda: f'printf "%s:%{self.pick("d", "5.1f", "s", "8s")}\\n", {self.value()}, {self.value()}',
            lambda: (
                f"for (i = {self.pick('1', '1', '2')}; i {self.pick('<=', '<')} NF; i++) "
                f"{{if ({self.pick('$i > 5', '1', self.test)}) print {self.pick('$i', 'i, $i')}"
                f"{self.pick('', '; print i')}}}"
            ),
            lambda: f"if ({self.test()}) print {self.value()}; else print {self.value()}",
        )

    def guard(self):
        return self.pick("", "", "", "", self.test, self.test, "NR > 1", lambda: f"NR >= 3 && {self.test()}")

    def by_line(self):
        rules = []
        for _ in range(self.pick(1, 1, 2)):
            self.locals = []
            rules.append(f"{self.guard()} {{{self.preparation()} {self.printing()}}}")
        return "\n".join(rules)

    def remembering(self, name):
        """A statement, and what END prints of it."""
        key = self.pick(self.field, self.field, lambda: self.text(1), "$1, $2", "$1 FS $2", "NF", "int($2 / 10)")
        value, sign = self.pick(self.field, self.field, "$2 + 0", self.number), self.pick("<", ">", "<=", ">=")
        is_array = self.rng.random() < 0.6
        it, other = (f"{name}[{key}]", f"{name}2[{key}]") if is_array else (name, f"{name}2")
        unset = self.pick(
            "", "", f'{it} == "" || ', f"!{it} || ", f"!(({key}) in {name}) || " if is_array else "NR == 1 || "
        )
        statement = self.pick(
            f"{it}++",
            f"{it} += {value}",
            f"{it} += {self.field()} / 7; {other} -= {self.field()} * 0.1",
            f"{it} += {value}; {other}++",
            f"{it} -= {value}; {other} = {other} + length($1)",
            f"if ({unset}{value} {sign} {it}) {it} = {value}",
            f"if ({unset}{value} {sign} {it}) {{{it} = {value}; {other} = {self.text(0)}}}",
            f"{it} = {self.value()}",
            f"if (!{name}3[{key}]++) {{{self.pick(self.printing, f'{it}++')}}}",
            f"if (!(({key}) in {name}3)) {{{name}3[{key}] = 1; {it} += {value}}}",
            f"for (i = 1; i <= NF; i++) {f'{name}[$i]++' if is_array else f'{name} += $i'}",
            f"if ({self.field()} != {it}) print NR; {it} = {self.field()}",
            f'{it} = {it} "," {self.field()}',
        )
        shown = f"for (k in {name}) print k, {name}[k], {name}2[k]" if is_array else f"print {name}, {name}2"
        return statement, self.pick(shown, f'OFMT = "%.17g"; {shown}', f"{shown}; print NR")

    def stateful(self):
        rules, ends = [self.pick("", "", 'BEGIN {print "head"; c = 5}', "NR == 1 {next}")], []
        for name in ["s", "t"][: self.pick(1, 1, 2)]:
            self.locals = []
            guard, preparation = self.guard(), self.preparation()
            statement, end = self.remembering(name)
            rules.append(f"{guard} {{{preparation} {statement}}}")
            ends.append(end)
        return "\n".join([*rules, f"END {{{'; '.join(ends)}}}"])
