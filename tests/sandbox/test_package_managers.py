"""Real package managers, used inside and outside the sandbox by turns."""

import io
import json
import os
import subprocess
import tarfile

import pytest

from tests.support.sandbox import Sandboxed, snapshot


@pytest.fixture(scope="module", params=["10.34.10", "12.30.1"])
def pnpm_bin(request, shared_scratch):
    prefix = shared_scratch / f"pnpm-{request.param}"
    npm = ["npm", "install", "--silent", "--prefer-offline", "--prefix", prefix, f"pnpm@{request.param}"]
    subprocess.run(npm, check=True)
    return prefix / "node_modules/.bin"


@pytest.fixture
def app(project, pnpm_bin):
    """A project for pnpm, with the packages a.tgz, b.tgz and c.tgz to add."""
    project.env["PATH"] = f"{pnpm_bin}:{project.env['PATH']}"
    project.env |= {"npm_config_update_notifier": "false", "pnpm_config_update_notifier": "false"}
    subprocess.run(["rm", "-r", project / "node_modules"], check=True)
    project.write("package.json", "{}")
    for name in "abc":
        files = {"package.json": json.dumps({"name": name, "version": "1.0.0"}), "index.js": f"// {name}\n"}
        with tarfile.open(project / f"{name}.tgz", "w:gz") as archive:
            for file, text in files.items():
                entry = tarfile.TarInfo(f"package/{file}")
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
    project.git("add", "package.json")
    project.git("commit", "-qm", "Start")
    return project


def add(run, name):
    result = run("pnpm", "add", f"./{name}.tgz")
    assert result.returncode == 0, result.stdout + result.stderr


def test_pnpm_outside_first_and_the_persons_store_stays_as_it_is(app):
    store = app.home / ".local/share/pnpm/store"
    add(app.host, "a")
    before = snapshot(store)
    add(app.corral, "b")
    patched = app / "node_modules/a/index.js"
    assert patched.stat().st_nlink == 2
    app.write("patch.sh", f"set -e; echo poison > {store}/poison; echo poison >> {patched}")
    assert app.corral("sh", "patch.sh").returncode == 0
    assert patched.read_text() == "// a\npoison\n"
    assert snapshot(store) == before
    add(app.host, "c")
    assert {"a", "b", "c"} <= set(os.listdir(app / "node_modules"))


def test_pnpm_inside_first_with_a_store_that_the_person_chose(app):
    app.write("../.npmrc", "store-dir=~/stores/main\n")
    app.write("../.config/pnpm/config.yaml", "storeDir: ~/stores/main\n")
    add(app.corral, "a")
    add(app.host, "b")
    add(app.corral, "c")
    assert not list(app.path.rglob(".pnpm-store"))


def test_a_project_cannot_have_another_folder_of_the_hosts_covered_as_its_store(project):
    tool = project.write("../tools/v1/run", "the host's")
    project.write("pnpm-lock.yaml", "")
    project.write("node_modules/.modules.yaml", f"storeDir: {tool.parent}\n")
    assert project.corral("cat", tool).stdout == "the host's"


def test_pnpm_under_landlock_works_by_itself_and_explains_the_clash(app):
    box = Sandboxed(app, "landlock")
    try:
        add(app.corral, "a")
        subprocess.run(["rm", "-r", app / "node_modules"], check=True)
        add(app.host, "b")
        assert "delete node_modules and install again" in app.corral("pnpm", "add", "./c.tgz").stderr
    finally:
        box.clean_up()


def test_the_distribution_that_gradles_wrapper_unpacked_shows_through_read_only(box):
    dist = "wrapper/dists/gradle-9.3.1-bin/abc"
    jar = box.project.write(f"../.gradle/{dist}/gradle-9.3.1/gradle.jar", "jar")
    box.project.write(f"../.gradle/{dist}/gradle-9.3.1-bin.zip.ok", "")
    box.project.write("gradlew", "")
    result = box.run(f"cd $GRADLE_USER_HOME/{dist}; echo x > */gradle.jar; touch zip.lck && cat *.ok */*.jar")
    assert (result.returncode, result.stdout, jar.read_text()) == (0, "jar", "jar")


def test_gradle_builds_after_the_person_did_and_leaves_their_home_alone(bubble):
    project, home = bubble.project, bubble.project.home / ".gradle"
    # Java takes its home from /etc/passwd.
    project.env["GRADLE_USER_HOME"] = str(home)
    project.write("../.gradle/init.d/greet.gradle", "println 'from the init script'")
    project.write(".gitignore", (project / ".gitignore").read_text() + ".gradle/\n")
    project.write("build.gradle", "apply plugin: 'java'")
    project.write("src/main/java/Shop.java", "class Shop {}")
    project.host("gradle", "--no-daemon", "--offline", "classes", check=True)
    before = snapshot(home)
    built = project.corral("gradle", "--offline", "clean", "jar")
    assert (built.returncode, "from the init script" in built.stdout) == (0, True), built.stderr
    assert (project / "build/libs/shop.jar").exists()
    assert snapshot(home) == before
