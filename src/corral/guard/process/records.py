"""What one command leaves behind for undo and for later judgements."""

from collections.abc import Mapping, Sequence

from corral.guard.process.open_files import OpenFiles
from corral.model.policy import Policy
from corral.store.provenance import Recorder
from corral.store.trash import Backup
from corral.undo.refs import Snapshot


class Records:
    def __init__(self, run_id: str, text: str, policy: Policy, open_files: OpenFiles) -> None:
        self.backup = Backup(run_id, text, policy.workspace, policy.trash)
        self.provenance = Recorder(policy.workspace, open_files.among)
        self._refs = Snapshot(self.backup, policy.scope)

    def before_git(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> str | None:
        """Returns why the refs could not be kept, if so."""
        return self._refs.before(argv, cwd, env)

    def close(self, *, refused: bool) -> None:
        self._refs.finish()
        self.backup.close(refused=refused)
        self.provenance.flush()
