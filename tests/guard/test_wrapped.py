"""A shell or an agent under corral: each thing that it starts is a command of its own."""

import json

import pexpect
import pyte
import pytest

from tests.support.guard import approve, missing, persons_files, script
from tests.support.world import QUESTION

AGENT = """
    import json
    for line in sys.stdin:
        done = subprocess.run(line, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        print(json.dumps([done.returncode, done.stderr]), flush=True)
"""


@pytest.fixture
def shell(project):
    child = project.terminal("bash", "--norc", env={"PS1": "[$?]> "})
    child.expect_exact("[0]> ")
    yield child
    child.close(force=True)


def type_in(shell, line, *replies):
    shell.sendline(line)
    for reply in replies:
        shell.expect_exact(QUESTION)
        shell.sendline(reply)
    assert shell.expect([r"\[(\d+)\]> ", QUESTION.replace("?", r"\?")]) == 0
    return int(shell.match[1])


def test_an_answer_holds_for_one_command_of_a_shell(project, shell):
    tidy = script(project, "[os.remove(name) for name in sys.argv[1:]]")
    assert type_in(shell, "rm -r src", "n") == 126
    assert "refused" in shell.before
    assert type_in(shell, f"{tidy} notes.txt README.md", "y") == 0
    assert type_in(shell, f"{tidy} .env", "n") == 126
    assert type_in(shell, f"{tidy} docs/guide.md | {tidy} tests/test_app.py", "y") == 0
    assert type_in(shell, "git commit -qam Tidy") == 0
    shell.sendline("exit 3")
    shell.expect(pexpect.EOF)
    assert shell.wait() == 3
    assert (project / "src/app.py").exists() and (project / ".env").exists()


def test_a_question_shows_the_dry_run_of_its_own_command(project):
    project.policy("rules:\n- {match: {verb: [delete, unlink]}, require: [{dry_run_diff: true}]}\n")
    shell = project.terminal("bash", "--norc", env={"PS1": "[$?]> "})
    for line, lost in [("cd docs; rm guide.md", "-How to shop."), ("echo ../.env | xargs rm", "-MODE=dev")]:
        shell.expect_exact("]> ")
        shell.sendline(line)
        shell.expect_exact(QUESTION)
        assert lost in shell.before
        shell.sendline("n")
    shell.close(force=True)


def test_undo_goes_command_by_command(project, shell):
    before = persons_files(project)
    assert type_in(shell, "rm notes.txt", "y") == 0
    assert type_in(shell, "echo > .env") == 0
    assert type_in(shell, "rm README.md", "y") == 0
    shell.sendline("exit")
    shell.expect(pexpect.EOF)
    assert "rm notes.txt" in project.corral("trash").stdout
    project.corral("undo")
    assert sorted(missing(before, project)) == [".env", "notes.txt"]


def test_a_shell_within_the_shell_has_commands_too(project, shell):
    assert type_in(shell, "bash --norc") == 0
    assert type_in(shell, "rm notes.txt", "n") == 126
    assert type_in(shell, "rm README.md", "y") == 0


def test_corral_inside_corral_is_held_by_the_outer_guard(project, shell):
    assert type_in(shell, "corral -c 'rm -r build'") == 0
    assert type_in(shell, f"corral {script(project, 'os.remove(sys.argv[1])')} notes.txt", "n") != 0
    assert (project / "notes.txt").exists() and not (project / "build").exists()


def test_an_unknown_agent_gets_each_refusal_as_that_commands_output(project):
    project.write("tidy.py", "import os; os.remove('notes.txt')")
    lines = "rm -r src\npython3 tidy.py\ntouch a\nrm a; rm -r build\nrm .env\n"
    result = project.corral(*script(project, AGENT).split(), input=lines)
    replies = [json.loads(line) for line in result.stdout.splitlines()]
    assert [code for code, _ in replies] == [126, 126, 0, 0, 126]
    assert ["refused" in output for _, output in replies] == [True, True, False, False, True]
    assert (result.returncode, result.stderr) == (0, "")


def test_a_script_that_was_refused_cannot_hand_the_deletion_to_a_shell(project):
    command = script(project, "fails(shutil.rmtree, 'src') and sh('rm notes.txt')")
    assert project.answer("n", *command.split())[0] == 126
    assert (project / "notes.txt").exists()


def test_the_others_run_on_while_one_waits(project):
    project.host("mkfifo", "build/go", "build/result")
    other = "read < build/go; touch a && rm a && echo ran on > build/result"
    child = project.terminal("-c", f"""({other}) & {script(project, "os.remove('notes.txt')")}""")
    child.expect_exact(QUESTION)
    (project / "build/go").write_text("\n")
    assert (project / "build/result").read_text() == "ran on\n"
    assert (project / "notes.txt").exists()
    child.sendline("y")
    child.read()
    assert child.wait() == 0


def test_a_process_left_in_the_background_is_still_guarded(project):
    project.host("mkfifo", "build/go", "build/result")
    code = "open('build/go').read(); open('build/result', 'w').write(str(fails(shutil.rmtree, 'src')))"
    assert project.sh(script(project, code) + " >/dev/null 2>&1 &").returncode == 0
    (project / "build/go").write_text("")
    assert (project / "build/result").read_text() == "True"


def test_a_question_takes_the_screen_from_a_full_screen_program_and_gives_it_back(project):
    code = """
        import curses
        def main(window):
            window.addstr(3, 5, 'the agent is thinking'); window.refresh()
            window.getkey()
            subprocess.run('rm notes.txt', shell=True, capture_output=True)
            window.addstr(5, 5, 'and is done'); window.refresh()
            while window.getkey() != 'q': pass
        curses.wrapper(main)
    """
    screen = pyte.Screen(80, 24)
    stream = pyte.Stream(screen)
    child = project.terminal(*script(project, code).split())

    def watch_until(*texts):
        while not all(text in "\n".join(screen.display) for text in texts):
            # pyte has no alternate screen, which a terminal clears on entry.
            stream.feed(child.read_nonblocking(4096, 60).replace("\x1b[?1049h", "\x1b[2J"))

    watch_until("thinking")
    child.send("x")
    watch_until(QUESTION)
    child.sendline("y")
    watch_until("the agent is thinking", "and is done")
    assert QUESTION not in "\n".join(screen.display)
    child.send("q")
    child.read()
    assert child.wait() == 0 and not (project / "notes.txt").exists()


def test_a_command_is_shown_without_the_agents_wrapping(project):
    line = "source /dev/null && eval 'rm \"notes.txt\"' < /dev/null && pwd -P >| /tmp/claude-cwd"
    agent = script(project, f"subprocess.run(['bash', '-c', {line!r}])")
    assert 'not run: rm "notes.txt"\n' in project.corral(*agent.split()).stderr


def test_a_script_whose_last_shell_was_refused_is_refused(project):
    assert project.corral(*script(project, "sh('rm notes.txt')").split()).returncode == 126


def test_an_approval_fits_a_retry_in_other_wrapping(project):
    agent = script(project, "subprocess.run(['bash', '-c', f'id={os.urandom(4).hex()}\\nrm notes.txt'])")
    refusal = project.corral(*agent.split()).stderr
    approve(project, refusal.partition("corral approve ")[2].partition("`")[0])
    assert project.corral(*agent.split()).returncode == 0
    assert not (project / "notes.txt").exists()


def test_an_agents_command_can_give_its_reason_in_a_comment(project):
    project.policy("rules:\n- {match: {command: uname}, require: [{reason: required}]}\n")
    lines = "true; uname\ntrue; uname # reason: curiosity\n"
    result = project.corral(*script(project, AGENT).split(), input=lines)
    assert [json.loads(line)[0] for line in result.stdout.splitlines()] == [126, 0]
