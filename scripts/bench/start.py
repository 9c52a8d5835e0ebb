"""What each command pays: corral's start, and its verdict."""

import fcntl
import json
import os
import platform
import socket
import statistics
import struct
import subprocess
import sys
import time

from measure import table

PIPELINE = "ls src | wc -l"
NODE = f"node-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}"
NPM_PEERS = [
    "@openai/codex@0.177.3",
    "@anthropic-ai/sandbox-runtime@0.0.84",
    "cc-safety-net@2.4.5",
    f"{NODE}@22",
]
SRT_SETTINGS = {
    "network": {"allowedDomains": [], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
}
EVERYDAY = [
    PIPELINE,
    "cat src/app.py",
    "cd src && grep -rn 'print' . | head -20",
    "python3 -m pytest -x -q tests 2>&1 | tail -30",
    "git status --short && git diff --stat",
    "sed -n '1,80p' src/app.py",
    "find . -name '*.py' -not -path './build/*' | xargs wc -l",
    'for f in src/*.py; do echo "$f"; head -3 "$f"; done',
    "cat > /tmp/try.py <<'EOF'\nimport json\nprint(json.dumps({}))\nEOF\npython3 /tmp/try.py",
    "npm run build && npm test -- --silent",
    "kubectl -n shop get pods -o wide",
]


def hook_event(bench, command):
    event = {"session_id": "s", "hook_event_name": "PreToolUse", "permission_mode": "default"}
    return json.dumps(
        event | {"cwd": str(bench.project), "tool_name": "Bash", "tool_input": {"command": command}}
    )


def install_peers(folder):
    if not (folder / "ready").exists():
        subprocess.run(
            ["npm", "install", "--silent", "--no-audit", "--prefix", folder, *NPM_PEERS], check=True
        )
        subprocess.run([sys.executable, "-m", "venv", folder / "nah"], check=True)
        subprocess.run([folder / "nah/bin/pip", "install", "-q", "nah==0.11.0"], check=True)
        (folder / "ready").touch()


def beside_peers(bench):
    peers = bench.tools / "peers"
    install_peers(peers)
    modules = peers / "node_modules"
    node = modules / NODE / "bin/node"
    codex = next(modules.glob("@openai/codex-linux-*/vendor/*/bin/codex"))
    (bench.home / "srt.json").write_text(json.dumps(SRT_SETTINGS))
    event = hook_event(bench, PIPELINE)
    bwrap = "bwrap --unshare-user --unshare-pid --ro-bind / / --dev /dev --proc /proc".split()
    # Everything is timed in one network namespace with only a loopback, so no peer can call home.
    commands = {
        "A bare Python start": [sys.executable, "-I", "-c", "pass"],
        "`corral hook`": ([bench.corral, "hook"], event),
        "cc-safety-net 2.4.5, hook": ([node, modules / ".bin/cc-safety-net", "hook", "--coding-cli"], event),
        "nah 0.11.0, hook": ([peers / "nah/bin/nah", "_claude-hook"], event),
        "Bare bubblewrap": [*bwrap, "bash", "-c", PIPELINE],
        "`corral -c`": [bench.corral, "-c", PIPELINE],
        "`codex sandbox` 0.177.3": [codex, "sandbox", "-P", ":workspace", "--", "bash", "-c", PIPELINE],
        "srt 0.0.84": [node, modules / ".bin/srt", "-s", bench.home / "srt.json", "-c", PIPELINE],
    }
    times = without_network(lambda: bench.medians(commands, rounds=40))
    python = times["A bare Python start"]
    rows = [[name, f"{ms:.0f}", f"{ms / python:.1f}"] for name, ms in times.items()]
    table([f"`{PIPELINE}`".replace("|", "\\|"), "ms", "Python starts"], rows)


def without_network(work):
    """The result of `work`, done in a child process that has only a loopback."""
    from corral.linux import libc

    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            uid, gid = os.getuid(), os.getgid()
            libc.unshare(0x40000000 | (libc.CLONE_NEWUSER if uid else 0))
            for name, line in (
                ("setgroups", "deny"),
                ("uid_map", f"{uid} {uid} 1"),
                ("gid_map", f"{gid} {gid} 1"),
            ):
                if uid:
                    with open(f"/proc/self/{name}", "w") as file:
                        file.write(line)
            raise_loopback()
            os.write(writer, json.dumps(work()).encode())
        except Exception as error:
            print(error, file=sys.stderr)
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        result = pipe.read()
    os.wait()
    return json.loads(result) if result else sys.exit(1)


def raise_loopback():
    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def warm_verdict(bench):
    bench.enter()
    from corral import judge, policy

    loaded = policy.load(cwd=str(bench.project))
    times = []
    # A comment makes each text new, so that nothing is remembered from the round before.
    for number in range(200):
        for command in EVERYDAY:
            started = time.perf_counter()
            verdict = judge.script(f"{command} # {number}", loaded, str(bench.project))
            times.append(1000 * (time.perf_counter() - started))
            assert verdict.decision == "allow", command
    slow = statistics.quantiles(times, n=20)[-1]
    row = [f"{len(EVERYDAY)} everyday commands", f"{statistics.median(times):.2f}", f"{slow:.2f}"]
    table(["A verdict in a warm process", "Median ms", "95th percentile"], [row])
