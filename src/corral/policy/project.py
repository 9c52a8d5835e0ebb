"""Which project a workspace belongs to. All worktrees of a repository are one project."""

from corral.git import folders


def main_folder(workspace: str) -> str:
    """The main worktree's counterpart of `workspace`. A bare repository stands for itself."""
    checkout = folders.checkout_around(workspace)
    repository = checkout and folders.linked_repository(checkout)
    if not (checkout and repository):
        return workspace
    return repository.removesuffix("/.git") + workspace.removeprefix(checkout)
