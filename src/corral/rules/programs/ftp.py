"""sftp, ftp and lftp, by the commands that they are given."""

import re
from collections.abc import Iterator

from corral.model.effects import Effect, Target, shown
from corral.rules import options
from corral.rules.call import Call
from corral.rules.programs import feeds

_WRITES = (
    r"[-@]*(rm|rmdir|mrm|m?delete|m?put|reput|append|rename|mv|chmod|chown|mirror\b.* (-\w*R|--rev)\w*)\b"
)


def effects(call: Call) -> Iterator[Effect]:
    batch_option = "-f" if call.name == "lftp" else "-b"
    parsed = options.parse(call.args, f"{batch_option}= -c= -e=")
    scripts = [feeds.from_file(call, word) for word in parsed.values(batch_option)]
    scripts += [*parsed.values("-c", "-e"), feeds.from_stdin(call)]
    commands = (command.strip() for script in scripts for command in re.split(r"[;&\n]", script))
    writes = [command for command in commands if re.match(_WRITES, command) or feeds.is_unseen(command)]
    if writes:
        yield call.effect("ftp.write", [Target(shown(command)) for command in writes])
