"""Seeded scripts around a harmless marker program: what corral finds, against what bash runs."""

import itertools
import random

from corral.base.text import quote
from corral.model.effects import known

ROUNDS = 150

# In each, the commands at @ are sure to run. % is a number that no other place has. After the @, Q has
# them quoted, S silenced, and B and D escaped for backticks, bare or in double quotes.
RUNS = [
    "@; @", "@\n@", "{ @\n}", "( @\n)", "true && { @\n}", "false || { @\n}", "{ @\n} | cat", "! { @\n}",
    ":; time { @\n}", "{ @\n} & wait", "if @\nthen :; fi", "if false; then :; elif true; then @\nfi",
    "if false; then :; else @\nfi", "for v in 1; do @\ndone", "for v in 1; { @\n}",
    "until @\ntrue; do :; done", "for ((i%=0; i%<1; i%++)); do @\ndone", "while :; do @\nbreak; done",
    "case x in y) ;; x|z) @\n;; esac", "case x in (x) : ;& y) @\nesac", "f%() { @\n}; f%",
    "function f% { @\n}\nf%", "f%() ( @\n); f%", ": $( @\n)", ': "$( @\n)"', ": 'a'$( @\n)'b'", "x=$( @\n)",
    ": ${u:-$( @\n)}", ': "${u:-"$( @\n)"}"', ": ${HOME#$( @\n)}", ": $(( $( @S) + 1 ))", "(( $( @S) 1 ))",
    "[[ -z $( @\n) ]]", "[[ a =~ (b|$( @\n)) ]]", "a=(1 $( @\n))", "a[$( @S)0]=1", "declare -a a=($( @\n))",
    "cat <( @\n)", "cat < <( @\n)", 'cat <<< "$( @\n)"', "cat <<E%\n$( @\n)\nE%\n:",
    "cat <<-E%\n\t'$( @\n)'\n\tE%\n:", "cat <<E%; @@\ntext\nE%\n:", ": >/dev/null$( @S)",
    "case $( @\n) in *) esac", "case x in $( @\n)) ;; esac", ">/dev/null x=1 @@", "coproc { @\n}; wait",
    "eval @Q", "bash -c @Q", "echo @Q | bash", "bash <<< @Q", "(trap @Q EXIT)", "source <(echo @Q)",
    "bash <<'E%'\n@\nE%\n:", ": `@B`", ': "`@D`"', "env A=1 nice @@", "command @@", "echo | xargs @@",
    "# it's\n@",
]  # fmt: skip
# In each, the command at @@ is only text.
TEXT = [
    ": @@", ": '$(@@)'", ': "\\$(@@)"', ": '`@@`'", ": # ; @@\n:", "x='$(@@)'", ": \\; @@", ": $'\\'; @@'",
    "cat <<'E%'\n$(@@)\nE%\n:", "cat <<E%\n@@\n E%\nE%\n:", "cat <<\\E%\n`@@`\nE%\n:", ': "a; @@"', "a=(@@)",
    ": ${u:-;@@}", ": ${u:-'$(@@)'}", "[[ x == '$(@@)' ]]", "case x in mark) ;; esac",
    "for v in @@; do :; done", "if true; then cat <<E%\n@@\nE%\nfi", ": \\\n@@", "g%() { @@; }", 'x="@@"',
    ": \"$(cat <<'E%'\n) ' @@\nE%\n)\"",
]  # fmt: skip


def nested_script(rng, numbers, depth):
    if depth == 0:
        return f"mark {next(numbers)}"
    template = rng.choice(TEXT if rng.random() < 0.2 else RUNS)
    first, *rest = template.replace("%", str(next(numbers))).split("@@")
    text = first + "".join(f"mark {next(numbers)}{piece}" for piece in rest)
    first, *rest = text.split("@")
    for piece in rest:
        inner = nested_script(rng, numbers, depth - 1)
        if piece[:1] == "Q":
            inner, piece = quote(inner), piece[1:]
        elif piece[:1] == "S":
            inner, piece = f"{{ {inner}\n}} >/dev/null", piece[1:]
        elif piece[:1] in ("B", "D"):
            special = '\\`$"' if piece[0] == "D" else "\\`$"
            inner, piece = "".join("\\" * (char in special) + char for char in inner), piece[1:]
        first += inner + piece
    return first


def test_the_commands_found_are_those_that_bash_runs(bench):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        script = nested_script(rng, itertools.count(), rng.randint(1, 4))
        assert set(bench.found(script)) == set(bench.ran(script)), script
        assert "shell.unparsed" not in {effect.rule for effect in bench.effects(script)}, script


SETTINGS = "e=; s='p q'; p=one/two/c.py; g='*.txt'; c=' x:y::z '; n=3; r=(1 'b c' ''); set -- 'm n' o ''\n"
PIECES = [
    "a", "b", ".", "/", "-", "=", ":", ",", "*", "?", "[ab]", "[!a]", "[[:alpha:]]", ".txt", "one", "~", "~/",
    "{", "}", "{a,b}", "{,x}", "{1..3}", "{03..1}", "{a..e..2}", "{a,{b,c}d}", "''", '""', "'$s'", "'\"'",
    '"\'"', "\\ ", "\\*", "\\\\", "\\\n", '"a\\b"', '"\\$s"', '"\\\\"', "$'\\x41\\t'", "$'\\101\\''",
    "$'a\\0b'", '$"a b"', '"*"', '"{a,b}"', "${s}", '"$s"', "${e}", '"$e"', "${g}", '"$g"', "${c}", "$1",
    '"$2"', "$#", "$@", '"$@"', "$*", '"$*"', '"${@:2}"', "${r[1]}", '"${r[@]}"', '"${r[*]}"', "${r[@]}",
    "${#r[@]}", "${r[n-2]}", "${#s}", "${p##*/}", "${p#*/}", "${p%/*}", "${p%%/*}", "${p/o/0}", "${p//o/0}",
    "${p/#one/x}", "${p/%py/x}", "${p:4:3}", "${p: -2}", "${s^^}", "${s^}", "${e:-a b}", '"${e:-a b}"',
    '${e:-"a b"}', "${e-x}", "${s:+y}", "${e:+y}", "\"${e:-'k'}\"", '${p%".py"}', "${p%'*'}", "$((n*2+1))",
    "$((-7/2))", "$(echo a  b)", '"$(echo "$s")"', "`echo c`", "$(printf '%s-' 1 2)", "$(pwd)",
    "$(dirname $p)", "$(basename $p .py)", "$(cd one && pwd)", "$(seq 2)", "$(echo -n x; echo -e 'y\\tz')",
]  # fmt: skip
MODES = [
    "",
    "",
    "",
    "IFS=:\n",
    "IFS=' :'\n",
    "IFS=\n",
    "set -f\n",
    "shopt -s nullglob\n",
    "shopt -s dotglob\n",
]


def test_words_expand_as_in_bash(bench):
    rng = random.Random(0)
    exact = 0
    for _ in range(ROUNDS // 5):
        words = ["".join(rng.choices(PIECES, k=rng.randint(1, 4))) for _ in range(20)]
        script = SETTINGS + rng.choice(MODES) + "".join(f"mark x {word} y\n" for word in words)
        for word, found, ran in zip(words, bench.found(script), bench.ran(script), strict=True):
            if all(map(known, found)):
                assert found == ran, (word, script.split("\n")[1])
                exact += 1
    assert exact > ROUNDS * 4 * 0.95


STEPS = [
    "cd one", "cd two", "cd missing", "cd link", "cd -P link", "cd one/..", "cd link/..", "cd", "cd -",
    'cd "$v"', "pushd one", "popd", "v=one", "v=two", "v+=x", "v=$w", "w=$v", "w=$PWD", "unset v",
    "export v=e", "local v=l", ": ${v:=d}", "read v <<< 'r s'", "printf -v v %s p", "eval v=q", "set -- $v k",
    "shift", "set -e", "set +e", "v=t true", "v=u f", "f", "f z", "true", "false", "[ -d one ]",
    '[ "$v" = one ]', "break", "continue", "return", "exit", "((v = 2))", "declare -n w=v", "readonly v",
    "v=(i j)", "v[1]=k", "echo n | read v", "v=$(echo $w)",
]  # fmt: skip
SHAPES = [
    "@; @", "@; @; @", "{ @; } && { @; }", "{ @; } || { @; }", "{ @; } && { @; } || { @; }", "( @ )",
    "! { @; }", "if @; then @; else @; fi", "for v in one two; do @; done", "for i in 1 2 3; do @; done",
    "{ @; } | cat", "case $v in one) @;; t*) @;& *) @;; esac", "while read w; do @; done <<< $'one\\ntwo'",
    "{ @; } < a.txt", "for i in $(cat a.txt; echo 1 2 3); do @; done",
    "while read; do @; done < <(yes | head -3)",
]  # fmt: skip
REPORT = 'mark "$PWD" "${v-}" "${w-}" "${1-}"'


def stateful_script(rng, depth, steps):
    if depth == 0:
        return f"{REPORT}; {rng.choice(steps)}"
    first, *rest = rng.choice(SHAPES).split("@")
    return first + "".join(stateful_script(rng, rng.randrange(depth), steps) + piece for piece in rest)


def test_every_folder_and_value_that_bash_reaches_is_expected(bench):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        function = stateful_script(rng, 1, [step for step in STEPS if "f" not in step.split()])
        script = f"v=0; f() {{ {function}; }}\n{stateful_script(rng, 3, STEPS)}\n{REPORT}"
        assert bench.missed(script) == [], script


SCRAPS = [
    *["mark 1", "mark 2", "mark 3", " ", " ", ";", "\n"] * 4, "'", '"', "\\", "`", "$(", ")", "(", "${u:-",
    "}", "{ ", "$((", "))", "((", "#", "|", "&&", "||", "<<E", "<<'E'", "\nE\n", "<<<", "$", "x=", "[[ ",
    " ]]", "if ", "then ", "fi", "case x in ", "x)", ";;", "esac", "! ", "time ", "$'", "<(", "[", "]",
    "\\\n", "=(", ": ",
]  # fmt: skip


def test_no_command_hides_in_a_jumble_of_syntax(bench):
    rng = random.Random(0)
    for _ in range(ROUNDS * 4):
        script = "".join(rng.choices(SCRAPS, k=rng.randint(2, 10)))
        if all(effect.decision != "ask" for effect in bench.effects(script)):
            assert bench.missed(script) == [], script
