"""A command that fails because of the sandbox is told why, and the remedy that it is told works."""

import os
import socket

import pytest

from tests.support.sandbox import PYTHON, connecting, listen, with_host_changed


def explanation(result):
    assert result.returncode not in (0, 125, 126), result.stderr
    [line] = [line for line in result.stderr.splitlines() if line.startswith("corral: ")]
    return line


@pytest.mark.parametrize(
    ("network", "says"), [("none", "network: none"), ("{allow: [a.test]}", "network.allow")]
)
def test_a_connection_that_ends_at_the_sandboxs_own_network(any_project, network, says):
    any_project.policy(f"network: {network}")
    with socket.create_server(("127.0.0.1", 0)) as hosts:
        any_project.write("call.py", f"import socket; socket.create_connection({hosts.getsockname()})")
        assert says in explanation(any_project.corral(PYTHON, "call.py"))
    assert any_project.sh("exit 3").stderr == ""


def test_an_allowed_path_that_does_not_exist(project):
    command = "git worktree add -q --detach ../tree", "--allow", "../tree"
    assert "~/tree is allowed, but only what exists" in explanation(project.sh(*command))
    assert "~/tree is allowed but missing" in project.corral("doctor", "--allow", "../tree").stdout
    (project.home / "tree").mkdir()
    assert project.sh(*command).returncode == 0


def test_a_push_to_a_repository_outside_names_its_folder(project):
    project.git("init", "-q", "--bare", "../origin.git")
    project.policy("rules: [{match: {command: git push}, decision: allow}]")
    push = "git push -q ../origin.git main"
    flags = explanation(project.sh(push)).split()[-2:]
    assert flags == ["--allow", f"{project.home}/origin.git"]
    assert project.sh(push, *flags).returncode == 0


def test_a_hidden_variable_that_the_command_names(project):
    env, script = {"SHOP_PASSWORD": "hunter2"}, 'test -n "$SHOP_PASSWORD"'
    line = explanation(project.sh(script, env=env))
    assert "$SHOP_PASSWORD is hidden" in line
    assert "hunter2" not in line
    assert project.sh("exit 3", env=env).stderr == ""
    project.policy("scope: {allowed_env: [SHOP_PASSWORD]}")
    assert project.sh(script, env=env).returncode == 0


def test_a_hidden_variable_that_a_script_or_its_module_wants(project):
    project.write("Makefile", f"deploy:\n\t{PYTHON} tools/deploy.py\n")
    project.write("tools/deploy.py", "import settings\n")
    project.write("tools/settings.py", "import os\nos.environ['SHOP_TOKEN']\n")
    env = {"SHOP_TOKEN": "hunter2", "OTHER_TOKEN": "x"}
    assert "tools/settings.py mentions $SHOP_TOKEN" in explanation(project.sh("make deploy", env=env))
    assert "corral: " not in project.sh("make deploy", env={"OTHER_TOKEN": "x"}).stderr
    assert project.sh("grep nothing tools/settings.py", env=env).stderr == ""


def test_a_closed_socket_of_the_hosts(box):
    path = box.project.home / ".s.PGSQL.5432"
    with listen(path):
        refused = box.python(connecting(path, path))
        [line] = refused.stderr.splitlines()
        assert (refused.stdout, "connect over TCP" in line) == ("False\nFalse\n", True)
        allowed = box.python(connecting(path), *line.split()[-2:])
        assert (allowed.stdout, allowed.stderr) == ("True\n", "")


def test_the_display_and_the_gpu(bubble):
    project, display = bubble.project, bubble.project.root / "X7"
    host = ["--tmpfs", "/tmp", "--bind", display, "/tmp/.X11-unix/X7"]
    host += ["--dev", "/dev", "--dev-bind", "/dev/zero", "/dev/nvidiactl"]
    project.write("draw.py", connecting("/tmp/.X11-unix/X7"))
    project.write("train.py", "open('/dev/nvidiactl', 'r+b', buffering=0)")
    with listen(display):
        assert "xvfb-run" in with_host_changed(project, host, PYTHON, "draw.py").stderr
        remedy = "add /dev/nvidiactl to scope.allowed_paths"
        assert remedy in explanation(with_host_changed(project, host, PYTHON, "train.py"))
        assert remedy in with_host_changed(project, host, "doctor").stdout
        bubble.configure(scope={"allowed_paths": [".", "/dev/nvidiactl"]})
        trained = with_host_changed(project, host, PYTHON, "train.py")
        assert (trained.returncode, trained.stderr) == (0, "")


def test_root_in_another_users_workspace(project):
    os.chown(project.path, 1234, 1234)
    assert "run corral as that user" in explanation(project.corral("touch", "new"))
    assert "run corral as that user" in project.corral("doctor").stdout


@pytest.mark.parametrize("script", ["echo > ~/.tool_history; exit 3", "echo > ~/other; kill -INT $$"])
def test_a_lost_history_and_an_interruption_are_not_blamed_on_the_sandbox(bubble, script):
    result = bubble.run(script)
    assert "Read-only file system" in result.stderr
    assert "corral: " not in result.stderr


def test_a_file_beyond_the_limit(project):
    project.policy("limits: {file_size: 1MB}")
    assert "limits.file_size" in explanation(project.sh("head -c 5M /dev/zero > big"))


def test_a_second_grant_goes_into_the_list_that_is_there(project):
    project.write("../.kube/config", "secret")
    project.write("kubectl", "#!/bin/sh\nexit 1").chmod(0o755)
    project.policy("credentials: [ssh]")
    line = explanation(project.sh("./kubectl version"))
    assert line.endswith("to the list that is there: credentials: [kubectl]")
