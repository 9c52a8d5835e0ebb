"""What passes because of an earlier part of the command also gets past the guard, in a real run."""


def test_a_command_takes_back_its_own_work_unasked(project):
    docker = project.write("tools/docker", '#!/bin/sh\necho docker "$@"\n')
    docker.chmod(0o755)
    files = [project / "notes.txt", project / "src/app.py"]
    before = [file.read_text() for file in files]
    script = (
        "tools/docker run --name try image && tools/docker rm -f try\n"
        "cp notes.txt /tmp/old; echo more >> notes.txt; cp /tmp/old notes.txt\n"
        "cp -r src /tmp/src; echo more >> src/app.py; cp -r /tmp/src/. src/"
    )
    done = project.corral("-c", script)
    assert (done.returncode, done.stdout) == (0, "docker run --name try image\ndocker rm -f try\n"), (
        done.stderr
    )
    assert [file.read_text() for file in files] == before


def test_a_reset_after_a_commit_that_failed_is_stopped_as_it_starts(project):
    before = (project / "src/app.py").read_text()
    done = project.corral("-c", "git commit -am ''; git reset --hard")
    assert "git.reset-hard" in done.stderr
    assert (project / "src/app.py").read_text() == before
