"""Real tools doing harmless work are never asked about."""

import pytest

from tests.support.guard import makefile, missing, persons_files, run_python, script

SAVES = {
    "sed": "sed -i s/open/shut/ src/app.py",
    "perl": "perl -pi -e s/open/shut/ src/app.py",
    "by mv": "sed s/open/shut/ src/app.py > t && mv t src/app.py",
    "by mv from scratch": "sed s/open/shut/ src/app.py > /tmp/t && mv /tmp/t src/app.py",
    "with a backup": "sed -i.bak s/open/shut/ src/app.py && rm src/app.py.bak",
    "patch": "sed s/open/shut/ src/app.py | diff -u src/app.py - | patch -s src/app.py",
    "tar": "tar cf /tmp/a.tar --transform s/util/app/ src/util.py && tar xf /tmp/a.tar",
}


@pytest.mark.parametrize("command", SAVES.values(), ids=SAVES)
def test_a_tool_that_saves_a_file_does_not_ask_and_is_undone(project, command):
    command = makefile(project, command)
    before = persons_files(project)
    result = project.sh(command)
    assert (result.returncode, result.stderr) == (0, "")
    assert "src/app.py" in missing(before, project)
    project.corral("undo")
    assert missing(before, project) == []


def test_a_way_back_from_a_new_folder_is_not_taken_for_a_way_out(project):
    there_and_back = "git clone -q {} copy; cd copy; git log; cd ..; echo new > result; rm -rf copy"
    (project.home / "copy").mkdir()
    project.sh(there_and_back.format("."), check=True)
    assert (project / "result").exists() and not (project / "copy").exists()

    assert project.sh(there_and_back.format("gone")).returncode != 0, "this time the cd fails"
    assert (project.home / "copy").exists() and not (project.home / "result").exists()
    for meant in ("cd gone || echo x > ../f", "cd ../gone; echo x > f", "cd gone; cd ~; echo x > f"):
        assert project.check(meant)["decision"] == "deny", meant
    assert project.check("cd build/gone; rm -rf ../*")["decision"] == "deny", "that could be the workspace"


def test_a_formatter_may_delete_and_recreate_file_after_file(project):
    code = """
        for name in ('src/app.py', 'src/util.py', 'notes.txt'):
            text = open(name).read()
            os.remove(name)
            open(name, 'w').write(text.upper())
    """
    assert run_python(project, code).returncode == 0
    assert run_python(project, "os.remove('notes.txt')").returncode == 126, "it is still a person's file"


def test_a_build_may_link_over_an_old_program_and_clean_up(project):
    project.write("main.c", "int main(void) { return 0; }\n")
    project.host("cc", "-o", "shop", "main.c", check=True)
    project.write("Makefile", "shop: main.o\n\tcc -o $@ $<\n\tar rc lib.a $<\nclean:\n\trm -f *.o lib.a\n")
    for command in ("make -s", "make -s clean", "make -s && make -s clean"):
        result = project.sh(command)
        assert (result.returncode, result.stderr) == (0, "")


def test_a_database_may_remove_its_old_journal(project):
    project.host("sqlite3", "data/app.db", "PRAGMA journal_mode=WAL", check=True)
    for ending in ("-wal", "-shm"):
        project.write(f"data/app.db{ending}", "")
    code = (
        "import sqlite3; db = sqlite3.connect('data/app.db'); db.execute('SELECT * FROM users'); db.close()"
    )
    assert run_python(project, code).returncode == 0
    assert not (project / "data/app.db-wal").exists()


def test_a_command_may_delete_many_of_its_own_files(project):
    code = """
        for folder in range(6):
            os.makedirs(f'many/{folder}')
            for name in range(300): os.close(os.open(f'many/{folder}/{name}', os.O_CREAT))
        shutil.rmtree('many')
    """
    result = project.sh(script(project, code))
    assert (result.returncode, result.stderr) == (0, "")


HOOKS = """
repos:
- repo: local
  hooks:
  - id: staged
    name: sees only what is staged
    language: system
    entry: sh -c '! grep uncommitted src/app.py'
    always_run: true
"""


@pytest.mark.parametrize("command", ["git commit -qm Hooks", "pre-commit run"])
def test_pre_commit_may_set_unstaged_edits_aside(project, command):
    project.write(".pre-commit-config.yaml", HOOKS)
    project.git("add", ".pre-commit-config.yaml")
    project.host("pre-commit", "install", check=True)
    result = project.sh(command)
    assert result.returncode == 0 and "Restored changes" in result.stdout + result.stderr
    assert "corral:" not in result.stderr
    assert "uncommitted" in (project / "src/app.py").read_text()


@pytest.mark.parametrize("command", ["make -s pre-commit", "build/pre-commit", "build/lint-staged"])
def test_a_hook_runners_name_confers_no_trust(project, command):
    project.write("Makefile", "pre-commit:\n\tgit checkout -- .\n")
    for name in ("pre-commit", "lint-staged"):
        project.write(f"build/{name}", "#!/bin/sh\ngit checkout -- .\n").chmod(0o755)
    assert project.sh(f"{command} && git commit -qm Empty --allow-empty").returncode == 126
    assert "uncommitted" in (project / "src/app.py").read_text()
