"""Which settings are safe to store in a repository: those that cannot make a later git run code.

This lists what is safe, since git and its extensions keep adding keys that name programs.
"""

import re

# Whatever their value. `*` stands for the name of a branch, a remote or a submodule.
_SAFE = frozenset(
    """
    core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.symlinks core.ignorecase
    core.precomposeunicode core.autocrlf core.eol core.safecrlf core.whitespace core.quotepath core.abbrev
    core.longpaths core.compression core.commentchar core.sparsecheckout core.sparsecheckoutcone
    core.untrackedcache core.preloadindex core.commitgraph core.multipackindex core.splitindex
    core.sharedrepository safe.directory
    extensions.objectformat extensions.refstorage extensions.partialclone extensions.worktreeconfig
    extensions.relativeworktrees init.defaultbranch
    branch.autosetupmerge branch.autosetuprebase branch.sort branch.*.merge branch.*.rebase
    branch.*.description branch.*.gh-merge-base branch.*.vscode-merge-base
    remote.*.fetch remote.*.tagopt remote.*.prune remote.*.promisor remote.*.partialclonefilter
    remote.*.skipdefaultupdate remote.*.followremotehead remote.*.gh-resolved remote.*.glab-resolved
    submodule.active submodule.recurse submodule.fetchjobs submodule.*.active submodule.*.branch
    submodule.*.path submodule.*.ignore submodule.*.shallow submodule.*.fetchrecursesubmodules
    pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune fetch.parallel
    fetch.recursesubmodules fetch.writecommitgraph merge.ff merge.conflictstyle merge.log merge.renames
    merge.renamelimit merge.autostash rebase.autosquash rebase.autostash rebase.updaterefs
    commit.gpgsign commit.verbose commit.cleanup commit.template tag.gpgsign tag.sort gpg.format
    diff.algorithm diff.renames diff.renamelimit diff.colormoved diff.context diff.noprefix
    diff.mnemonicprefix diff.submodule log.date log.decorate log.follow log.abbrevcommit
    blame.ignorerevsfile blame.date gc.auto gc.autodetach maintenance.auto maintenance.strategy
    http.postbuffer http.version protocol.version receive.denycurrentbranch receive.denynonfastforwards
    lfs.repositoryformatversion lfs.locksverify lfs.*.locksverify lfs.*.access
""".split()
)
_SAFE_SECTIONS = frozenset(
    "user author committer color advice column status rerere i18n index pack feature grep apply".split()
)
_ADDRESSES = frozenset(
    """
    remote.*.url remote.*.pushurl remote.pushdefault branch.*.remote branch.*.pushremote submodule.*.url
    """.split()
)

# Keys that name a program, and the values with which they name a harmless one.
_EDITORS = ("true", ":", "vi", "vim", "nvim", "nano", "emacs", "code --wait")
_SAFE_VALUES = {
    "core.editor": _EDITORS,
    "sequence.editor": _EDITORS,
    "core.pager": ("", "cat", "less"),
    "core.fsmonitor": ("", "true", "false"),
    "filter.lfs.clean": ("git-lfs clean -- %f",),
    "filter.lfs.smudge": ("git-lfs smudge -- %f", "git-lfs smudge --skip -- %f"),
    "filter.lfs.process": ("git-lfs filter-process", "git-lfs filter-process --skip"),
    "filter.lfs.required": ("true", "false"),
    "submodule.*.update": ("checkout", "rebase", "merge", "none"),
}

# An alias may stand for these with any plain options.
_ALIASED = frozenset(
    """
    status log show diff branch checkout switch commit add restore reset stash tag blame cherry-pick
    shortlog
    """.split()
)

# Keys whose value git hands to a shell.
_COMMANDS = frozenset(
    """
    core.editor core.pager core.sshcommand core.fsmonitor core.askpass core.gitproxy
    core.alternaterefscommand sequence.editor diff.external diff.*.command diff.*.textconv
    difftool.*.cmd mergetool.*.cmd merge.*.driver filter.*.clean filter.*.smudge filter.*.process
    credential.helper credential.*.helper gpg.program gpg.*.program interactive.difffilter
    remote.*.uploadpack remote.*.receivepack uploadpack.packobjectshook submodule.*.update
    trailer.*.cmd trailer.*.command browser.*.cmd man.*.cmd hook.*.command
""".split()
)


def _general(key: str) -> str:
    return re.sub(r"(?s)\..*\.", ".*.", key).lower()


def is_safe(key: str, value: str) -> bool:
    """Whether a later git, outside the sandbox, may be left to find this in a repository's config."""
    general = _general(key)
    section = general.partition(".")[0]
    if general in _ADDRESSES:
        # `ext::sh -c ...` is a URL too.
        return "::" not in value.partition("/")[0] and not value.startswith("-")
    if general == "remote.*.push":
        return not value.startswith(("+", ":"))
    if section == "alias":
        subcommand, *args = value.split() or [""]
        return subcommand in _ALIASED and not any(
            word.strip("'\"\\").startswith(("--ou", "--ext")) for word in args
        )
    harmless = _SAFE_VALUES.get(key) or _SAFE_VALUES.get(general, ())
    return general in _SAFE or section in _SAFE_SECTIONS or value in harmless


def is_command(key: str) -> bool:
    return _general(key) in _COMMANDS or key.startswith("pager.")


def canonical(key: str) -> str:
    """A key as git prints it: only the part between the first and the last dot keeps its case."""
    section, _, rest = key.partition(".")
    middle, dot, name = rest.rpartition(".")
    return f"{section.lower()}.{middle}{dot}{name.lower()}"


def is_true(value: str) -> bool:
    return value.lower() not in ("false", "no", "off", "0", "")
