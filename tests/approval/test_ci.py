"""The GitHub Actions recipe, run as the runner would run its steps."""

import json
import shlex

import pytest
import yaml

from tests.conftest import CHECKOUT

FILES = ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_ENV", "GITHUB_PATH")


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_a_step_writes_its_output_and_summary_but_not_later_steps_environment(project, sandbox):
    project.policy(f"sandbox: {sandbox}")
    temp = project.home / "work/_temp"
    files = {name: project.write(temp / "_runner_file_commands" / name.lower(), "") for name in FILES}
    env = {"RUNNER_TEMP": str(temp)} | {name: str(path) for name, path in files.items()}
    recipe = yaml.safe_load((CHECKOUT / "examples/github-actions.yml").read_text())
    work, report = recipe["jobs"]["agent"]["steps"][-2:]

    def run(step):
        script = project.write(temp / "step.sh", step["run"])
        return project.host(*shlex.split(step.get("shell", "bash -e {0}").format(script)), env=env)

    for step in (work, report):
        result = run(step)
        assert result.returncode == 0, result.stderr
    assert files["GITHUB_OUTPUT"].read_text() == "files=7\n"
    assert files["GITHUB_STEP_SUMMARY"].read_text().startswith("Done under corral.\n1 act: 1 allowed")
    assert [json.loads(line)["event"] for line in (temp / "corral.jsonl").open()] == ["decision", "outcome"]

    for name in ("GITHUB_ENV", "GITHUB_PATH"):
        assert run(work | {"run": f'echo BASH_ENV=evil >> "${name}"'}).returncode != 0
        assert files[name].read_text() == ""
    project.sh('echo more=1 >> "$GITHUB_OUTPUT"', "--profile", "ci", env=env, check=True)
    project.write("corral.yaml", "extends: ci")
    assert project.sh('echo untrusted=1 >> "$GITHUB_OUTPUT"', env=env).returncode == 126
    assert files["GITHUB_OUTPUT"].read_text() == "files=7\nmore=1\n"
