"""CPU time of the slowest verdicts that are known. Run it with the Python that corral is installed in.

The commands are only judged, in a project with a large folder that this script makes.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from corral import judge, policy

FILES = 160_000
MEGABYTE = 999_000
COMMANDS = {
    "find / -exec rm": "find / -name '*.log' -exec rm {} +",
    "find / -delete": "find / -type f -delete",
    "find / -exec chmod": "find / -name '*.sh' -exec chmod +x {} +",
    "find / | xargs rm": "find / -name core | xargs rm",
    "find / -exec sh": "find / -name '*.tmp' -exec sh -c 'rm \"$1\"' sh {} \\;",
    "rm -r /": "rm -rf /",
    "rm -r of a large folder": "rm -r large",
    "find -delete in it": "find large -name '*7' -delete",
    "find with no match in it": "find large -name '*.orig' -delete",
    "chmod -R of it": "chmod -R 600 large",
    "cp -r over it": "cp -r large/. copy",
    "rsync --delete of it": "rsync -a --delete /usr/ large/",
    "git clean of it": "git clean -fd",
    "a glob over it": "rm large/*/*",
    "many commands": "a;" * (MEGABYTE // 2),
    "many deletions": "".join(f"rm large/0/{number};" for number in range(40_000)),
    "many targets": "rm " + " ".join(f"x{number}" for number in range(100_000)),
    "many git commands": "".join(f"git branch -D b{number};" for number in range(2_000)),
    "doubling calls": "".join(f"f{n}() {{ f{n + 1}; f{n + 1}; }}; " for n in range(50)) + "f0",
    "nested loops": "for i in {1..99}; do " * 4 + "touch $i" + "; done" * 4,
    "a long heredoc": "cat > x <<E\n" + "a $b line\n" * (MEGABYTE // 10) + "E",
    "long Python": "python3 - <<'E'\nimport os\n" + "x = open('a')\n" * (MEGABYTE // 15) + "E",
    "long JavaScript": "node - <<'E'\n" + "x = f(a, b);\n" * (MEGABYTE // 14) + "E",
    "long SQL": "psql <<'E'\n" + "INSERT INTO t VALUES (1, 'a');\n" * (MEGABYTE // 32) + "E",
    "long sed": "sed '" + "s/e/w/;" * (MEGABYTE // 8) + "' x",
    "many URLs": "curl -X DELETE " + "localhost:1/a " * (MEGABYTE // 15),
    "many options": "kubectl " + "--a b " * (MEGABYTE // 7),
}


def make_project(root):
    subprocess.run(["git", "init", "-q", root], check=True)
    (root / "copy").mkdir()
    for folder in range(FILES // 1000):
        (root / f"large/{folder}").mkdir(parents=True)
        (root / f"copy/{folder}").mkdir()
        for number in range(1000):
            os.mknod(root / f"large/{folder}/{number}")


def main(chosen):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        root = Path(home, "project")
        make_project(root)
        os.chdir(root)
        os.environ.update(HOME=home, XDG_STATE_HOME=f"{home}/state", XDG_CONFIG_HOME=f"{home}/config")
        loaded = policy.load()
        judge.script("ls", loaded, str(root))
        for name, command in COMMANDS.items():
            if not chosen or name in chosen:
                before, start = sum(os.times()[:4]), time.monotonic()
                decision = judge.script(command, loaded, str(root)).decision
                cpu, wall = sum(os.times()[:4]) - before, time.monotonic() - start
                print(f"{name:28} {decision:6} {cpu:5.2f} s CPU {wall:5.2f} s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
