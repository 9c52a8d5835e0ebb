"""Find the policy files that apply to a run, and merge them. Later ones override earlier ones."""

import os

from corral.base import locations
from corral.base.errors import PolicyError
from corral.base.locations import inside
from corral.base.text import short_path
from corral.model.policy import FILE_NAME, Options, Policy
from corral.model.scope import PathRule
from corral.policy import digest, gitmode, lasting, paths, trust, workspace
from corral.policy import layer as layers
from corral.policy.draft import Draft, restricting
from corral.policy.layer import Layer

_NO_OPTIONS = Options()


def load(options: Options = _NO_OPTIONS, cwd: str | None = None) -> Policy:
    cwd = os.path.realpath(cwd) if cwd else workspace.current_folder()
    merged = merge(options, cwd)
    # What follows is found on the machine and not written in a layer, so it is not hashed.
    scope, sha256 = gitmode.with_repository(merged.scope), digest.sha256(merged)
    policy = merged._replace(scope=scope, sha256=sha256, loaded_with=(options, cwd))
    return _with_own_files_protected(_with_job_files(lasting.widen(policy)))


def merge(options: Options, cwd: str, *, default: Layer | None = None) -> Policy:
    """What the layers say together. `default` replaces the default profile."""
    place = workspace.find(options.workspace, cwd)
    machine = [
        layer
        for kind, path in (
            ("system", locations.SYSTEM_POLICY),
            ("user", f"{locations.config_dir()}/policy.yaml"),
        )
        if (layer := layers.read(kind, path))
    ]
    project = layers.read("workspace", f"{place.path}/{FILE_NAME}") if place.usable else None
    named = _named_file(options.policy, cwd)
    # A file that is named with --policy is trusted, even the workspace's own.
    if project and named and os.path.realpath(project.path) == named.path:
        project = None
    trusted = project if project and trust.is_trusted(project, machine) else None
    chosen = [layer.settings.get("extends") for layer in (*machine, trusted, named) if layer]
    profile = options.profile or next(filter(None, reversed(chosen)), "default")
    shipped_default, *extending = layers.profile(profile)
    common = [default or shipped_default, *extending, *machine]

    draft = Draft(place.path, usable=place.usable)
    for layer in common:
        draft.apply(layer)
    if trusted:
        draft.apply(trusted)
    elif project:
        if left_out := _tighten(draft, project, place.path, with_profile=not options.profile):
            draft.warnings.append(
                f"{project.name} is not trusted, so it only tightens. Left out: {', '.join(left_out)}."
                " A person can read it and run `corral policy trust`."
            )
        if profile == "default" and not options.profile:
            profile = project.settings.get("extends", profile)
    outer = [layer for folder in place.enclosing if (layer := _enclose(draft, folder, common, machine))]
    if named:
        draft.apply(named)
        draft.denied.append(PathRule(named.path, "--policy", True, named.path))
    _apply_flags(draft, options, cwd)
    if not place.usable:
        draft.warnings.append(
            f"{short_path(place.path)} is no workspace, so it is read-only;"
            " cd into a project, or name it with --workspace"
        )
    sources = [layer.name for layer in (*common, trusted or project, *outer, named) if layer]
    return draft.finish(profile)._replace(sources=tuple(sources), warnings=tuple(draft.warnings))


def _named_file(path: str | None, cwd: str) -> Layer | None:
    if path is None:
        return None
    layer = layers.read("file", os.path.realpath(os.path.join(cwd, os.path.expanduser(path))))
    if layer is None:
        raise PolicyError(f"{path}: no such policy file", "Correct --policy; `corral init` writes a starter.")
    return layer


def _tighten(draft: Draft, layer: Layer, anchor: str, *, with_profile: bool = True) -> list[str]:
    """Apply a layer, and the profile that it names, only as far as they tighten."""
    left_out = []
    name = layer.settings.get("extends")
    if with_profile and name:
        named_profile = layers.profile(name)[-1]
        if name != "default":
            draft.tighten(named_profile, anchor)
        elif draft.settings.get("extends"):
            left_out.append("extends")
    return left_out + draft.tighten(layer, anchor)


def _enclose(draft: Draft, folder: str, common: list[Layer], machine: list[Layer]) -> Layer | None:
    """Add the restrictions of a workspace that lies around this one. Returns its own layer."""
    theirs = Draft(folder)
    for layer in common:
        theirs.apply(layer)
    own = layers.read("workspace", f"{folder}/{FILE_NAME}")
    if own:
        unnamed = {key: value for key, value in own.settings.items() if key != "policy"}
        _tighten(draft, own._replace(settings=unnamed), folder)
        if trust.is_trusted(own, machine):
            theirs.apply(own)
    draft.denied += [rule for rule in theirs.denied if inside(rule.base, folder)]
    draft.hidden += theirs.hidden
    draft.rules += [r for r in restricting(theirs.rules) if r.match.path or r.path_in or r.path_not_in]
    return own


def _apply_flags(draft: Draft, options: Options, cwd: str) -> None:
    def entries(texts: tuple[str, ...]) -> list[tuple[str, int]]:
        return [(_from_here(text, cwd, draft.workspace), 0) for text in texts]

    draft.allow(entries(options.allow), Layer("flags", "--allow", {}, {}))
    draft.apply(Layer("flags", "--deny", {"scope.denied_paths": entries(options.deny)}, {}))
    if options.network:
        draft.apply(Layer("flags", "--network", {"network": (options.network, (), "ask")}, {}))


def _from_here(text: str, cwd: str, root: str) -> str:
    """A flag's path is relative to the current folder, unless it exists only relative to the workspace."""
    if text.startswith(("/", "~")):
        return text
    here, there = os.path.join(cwd, text), os.path.join(root, text)
    only_there = not os.path.lexists(here) and (os.path.lexists(there) or not inside(cwd, root))
    return there if only_there else here


def _with_job_files(policy: Policy) -> Policy:
    """Under `ci`, a step of GitHub Actions may write its outputs and its summary.

    Only these two files, not their folder: that also holds the ones that set later steps' variables and PATH.
    """
    scope = policy.scope
    for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY") if "profile ci" in policy.sources else ():
        if os.path.isfile(path := os.environ.get(name, "")):
            scope = scope.with_scratch(os.path.realpath(path))
    return policy._replace(scope=scope)


def _with_own_files_protected(policy: Policy) -> Policy:
    """Deny corral's code and hide its state. No layer can lift that."""
    warnings = list(policy.warnings)
    state = [
        PathRule(path, paths.OWN, True, path) for path in (locations.state_dir(), locations.agent_homes_dir())
    ]
    scope = policy.scope._replace(
        denied=(*paths.own(policy.scope.allowed), *policy.scope.denied),
        hidden=(*state, *policy.scope.hidden),
    )
    for path in scope.allowed:
        if rule := scope.hiding(path) or scope.denying(path):
            warnings.append(f"{short_path(path)} stays {scope.access(path)} ({rule.origin})")
    return policy._replace(scope=scope, warnings=tuple(warnings))
