"""Seeded histories: rewinding to any step gives the copy that was taken at the time.

CORRAL_TEST_SEEDS=FIRST:LAST runs other seeds, or more.
"""

import os
import random
from contextlib import suppress
from functools import partial
from itertools import count

import pytest

from corral import policy
from corral.timeline import history
from corral.timeline.rewinding import rewind
from corral.timeline.rewinding.plan import Wish
from corral.timeline.rewinding.rewind import NothingToTakeBack, Rewind
from tests.support.undo import Command, contents, fill_disk_before_write, git_state, kill_before_write

UNASKED = "rules:\n- {match: {risk: destructive}, decision: allow}\n"
FILES = ["a", "b", "notes.txt", "README.md", "d/a", "e/b", "src/app.py", "src/util.py", "d/e/c"]
FOLDERS = ["d", "e", "src", "docs", "d/e", "e/d"]
# {f} and {g} are files, {d} and {e} folders, and {n} is a number. Many fail, as real commands do.
COMMANDS = [
    "echo {n} >> {f}",
    "echo {n} > {f}",
    "sed -i '1i {n}' {f}",
    "sed -i.bak '1i {n}' {f} && rm {f}.bak",
    "cp {f} {g}",
    "mv {f} {g}",
    "mv {d} {e}",
    "mv {f} {d}",
    "mkdir -p {d} && echo {n} > {d}/new{n}",
    "rm {f}",
    "rm -r {d}",
    "ln {f} {g}",
    "ln -sfn {f} link",
    "chmod 7{n8}0 {f} {d}",
    "python3 -c \"import os; os.setxattr('{f}', 'user.n{n8}', b'{n}')\"",
    "truncate -s {n8} {f}",
    "mkdir -p {d}/many && (cd {d}/many && touch $(seq 120))",
    'sqlite3 data/app.db "PRAGMA journal_mode=WAL; INSERT INTO users VALUES ({n})"',
    "sqlite3 data/app.db '.dbconfig no_ckpt_on_close on' 'UPDATE users SET name = {n}'",
    "git add -A . ':!diary' && git commit -qm {n}",
    "git add {f}",
    "git commit -q --amend -m {n}",
    "git switch -qc branch{n}",
    "git switch -q feature",
    "git merge -q feature",
    "git stash -q",
    "git stash drop -q",
    "git reset -q --hard HEAD~",
    "git branch -qD feature",
    "git tag v{n}",
    "git add -N {f}",
    "git update-index --skip-worktree {f}",
    "mv {d} moved{n} && mv {e} moved{n}/old",
    "git mv {f} {g}",
    "git worktree add -q --detach tree{n8}",
    "git worktree remove --force tree*",
]


def seeds(usual):
    first, _, last = os.environ.get("CORRAL_TEST_SEEDS", f"0:{usual}").partition(":")
    return range(int(first), int(last))


def take_back(steps, story="", *, wholly=True):
    doing = Rewind(steps, Wish(wholly), policy.load())
    lines = list(doing.run())
    assert [line for line in lines if line.falls_short] == [], story
    return doing.redo


def policy_for(workspace):
    return policy.load()._replace(scope=policy.load().scope._replace(workspace=str(workspace)))


def a_command(dice):
    (f, g), (d, e), n = dice.sample(FILES, 2), dice.sample(FOLDERS, 2), dice.randrange(1000)
    return dice.choice(COMMANDS).format(f=f, g=g, d=d, e=e, n=n, n8=n % 8)


@pytest.mark.parametrize("seed", seeds(2))
def test_real_commands_with_a_persons_edits_among_them(here, seed):
    """The person and the agent both write in the diary: she at its end, the agent at its start."""
    dice, hers, past = random.Random(seed), b"", []
    here.policy(UNASKED)
    here.write("diary/days", "First day.\n")

    def snapshot():
        found = contents(here.path)
        mode, text, _ = found.pop("diary/days")
        assert text.endswith(hers), "the person's lines are gone"
        theirs = {name: found.pop(name) for name in list(found) if name.startswith("diary/")}
        assert len(theirs) == hers.count(b"\n"), "the person's files are gone"
        return found | dict.fromkeys(git_state(here)) | {"diary": (mode, text.removesuffix(hers))}

    for number in range(12):
        if dice.random() < 0.3:
            hers += (line := b"Day %d.\n" % number)
            here.write(f"diary/{number}", "Hers.\n")
            with open(here / "diary/days", "ab") as file:
                file.write(line)
        before, known = snapshot(), {step.id for step in history.steps(str(here.path))}
        script = "; ".join(a_command(dice) for _ in range(dice.randrange(1, 4)))
        script += f"; sed -i '1i Note {number}.' diary/days" * (dice.random() < 0.3)
        ran = here.sh(script)
        assert ran.returncode != 125, ran.stderr
        if new := [step for step in history.steps(str(here.path)) if step.id not in known]:
            past.append((new[-1], before, script))
        else:
            assert snapshot() == before, f"{script} left no step"

    end, story = snapshot(), "\n".join(script for *_, script in past)
    for step, before, script in dice.sample(past, len(past)):
        take_back(history.since(step), story)
        assert snapshot() == before, f"before {script} in\n{story}"
    first_rewind = history.since(past[-1][0])[1]
    take_back(history.since(first_rewind), story)
    assert snapshot() == end, story


def small_tree(top):
    for folder in ("d", "e/d"):
        (top / folder).mkdir(parents=True)
    for name in ("a", "b", "d/a", "d/b", "e/d/a"):
        (top / name).write_text(name)
    return top


def an_action(dice, names, number):
    one, other = dice.sample(names, 2)
    others = [("delete", one), ("mkdir", one), ("chmod", one, 0o750), ("pause",)]
    write = ("write", one, b"%d" % number)
    return dice.choice([*[("move", one, other)] * 4, write, write, *others])


def test_any_mix_of_renames_writes_and_deletions(here):
    """Many more histories, told to the recorder directly, and taken back one step at a time."""
    names = ["a", "b", "c", "d", "e", "d/a", "d/b", "e/a", "e/d", "e/d/a"]
    for seed in seeds(25):
        dice, top, past, did = random.Random(seed), small_tree(here / f"seed{seed}"), [], []
        for _ in range(4):
            before = contents(top)
            with Command(top) as command:
                for _ in range(dice.randrange(1, 9)):
                    action, *args = an_action(dice, names, len(did))
                    with suppress(OSError):
                        getattr(command, action)(*args)
                        did.append((action, *args))
            did.append("end")
            past += [(command.id, before)] if command.id else []
            assert command.id or contents(top) == before, f"{seed}: {did}"
        end, redos = contents(top), []
        loaded = policy_for(top)
        for step_id, before in reversed(past):
            assert rewind.latest(loaded, Wish(wholly=True)).id == step_id, f"{seed}: {did}"
            redos.append(take_back([history.named(step_id)], str(did)))
            assert contents(top) == before, f"{seed}: {did}"
        if past:
            take_back(history.since(history.named(redos[0])), str(did))
            assert contents(top) == end, f"{seed}: {did}"
            # An undo gives back every content that its step lost, under whatever name.
            take_back([history.named(past[-1][0])], str(did), wholly=False)
            lost = {text for _, text, _ in past[-1][1].values()} - {
                text for _, text, _ in contents(top).values()
            }
            assert lost <= {None}, f"{seed}: {did}"


def perform(top, actions):
    with Command(top) as command:
        command.step.journals_first = True  # a kill may cost the record of the last creations
        for action, *args in actions:
            with suppress(OSError):
                getattr(command, action)(*args)


def take_back_latest(top, wholly):
    loaded, wish = policy_for(top), Wish(wholly)
    with suppress(NothingToTakeBack):
        list(Rewind([rewind.latest(loaded, wish)], wish, loaded).run())


@pytest.mark.parametrize("is_repeated", [False, True])
def test_a_rename_that_is_killed_at_any_point_and_then_undone(here, is_repeated):
    """By the time of the rewind, the disk no longer shows whether the killed rename had happened."""
    actions = [("move", "a", "b"), ("move", "b", "d"), ("move", "d/a", "e")]
    for number in count():
        top = small_tree(here / f"kill{number}")
        before = contents(top)
        perform(top, [("write", "first", b"")])
        was_killed = kill_before_write(number, partial(perform, top, actions))
        take_back_latest(top, wholly=False)
        perform(top, actions * is_repeated)
        take_back(list(history.steps(str(top)))[::-1], number)
        assert contents(top) == before, number
        if not was_killed:
            break
    assert number > 5


def test_undos_rewinds_and_kills_among_the_steps(here):
    for seed in seeds(8):
        dice, top, past, did = random.Random(seed), small_tree(here / f"seed{seed}"), {}, []
        actions = []
        for number in range(8):
            if not actions or dice.random() < 0.5:
                actions = [an_action(dice, ["a", "b", "c", "d", "d/a"], number) for _ in range(3)]
            before = contents(top)
            if past and dice.random() < 0.5:
                did.append("rewind" if (wholly := dice.random() < 0.5) else "undo")
                take_back_latest(top, wholly)
            else:
                did += [actions, point := dice.randrange(30)]
                kill_before_write(point, partial(perform, top, actions))
            past = {step.id: before for step in history.steps(str(top))} | past
        first = dice.choice(list(past))
        take_back(history.since(history.named(first)), f"{seed}: {did}")
        assert contents(top) == past[first], f"{seed}: {did}"


def test_a_range_holds_rewinds_that_gave_a_name_back_to_an_earlier_file(here):
    top = small_tree(here / "tree")
    actions = [("move", "a", "b"), ("move", "b", "c"), ("write", "b", b"New.")]
    perform(top, actions)
    after = contents(top)
    for wholly in (True, True, False):
        take_back_latest(top, wholly)
        perform(top, actions * wholly)
    take_back(list(history.steps(str(top)))[-2::-1])
    assert contents(top) == after


def test_an_undo_gives_a_name_to_its_old_file_and_not_to_a_new_one_that_had_it_too(here):
    top = small_tree(here / "tree")
    before = contents(top)
    perform(top, [("move", "d/a", "a"), ("write", "d/a", b"New."), ("move", "d/a", "b")])
    take_back(list(history.steps(str(top))), wholly=False)
    assert contents(top) == before


def test_a_rewind_that_runs_out_of_room_finishes_once_there_is_some(here):
    for seed in seeds(10):
        dice, top = random.Random(seed), small_tree(here / f"seed{seed}")
        before, did = contents(top), [("write", "first", b"")]
        did += [an_action(dice, ["a", "b", "c", "d", "e", "d/a", "e/d"], number) for number in range(8)]
        perform(top, did)
        (step,) = history.steps(str(top))
        for _ in range(2):
            did.append(room := dice.randrange(12))
            if not fill_disk_before_write(
                room, partial(list, Rewind([step], Wish(True), policy.load()).run())
            ):
                break
        if step.status != "rewound":
            take_back([step], f"{seed}: {did}")
        assert contents(top) == before, f"{seed}: {did}"
