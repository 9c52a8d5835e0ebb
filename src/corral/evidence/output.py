"""Build output and caches: what a tool can make again."""

import os
from contextlib import suppress

from corral.evidence import git
from corral.evidence.world import World

# These count whether or not git ignores them, unless it tracks something inside.
_CACHES = frozenset(
    """
    __pycache__ .pytest_cache .mypy_cache .ruff_cache .pytype .pyre .hypothesis .eslintcache
    .stylelintcache .parcel-cache .sass-cache .rollup.cache .phpunit.cache .phpunit.result.cache
    .php-cs-fixer.cache .nyc_output .coverage autom4te.cache .ccache .DS_Store Thumbs.db
""".split()
)
_CACHE_ENDINGS = (".pyc", ".pyo", ".tsbuildinfo", ".egg-info")

# These count only where git ignores them and tracks nothing inside.
_OUTPUT = frozenset(
    """
    node_modules bower_components jspm_packages .pnpm-store dist build _build .build out target obj
    .next .nuxt .output .svelte-kit .astro .angular .expo .docusaurus .turbo .nx .vite .cache
    storybook-static _site .jekyll-cache coverage htmlcov coverage.xml coverage.out lcov.info
    test-results playwright-report .venv venv .tox .nox .eggs __pypackages__ .gradle .cxx .dart_tool
    .stack-work dist-newstyle elm-stuff .zig-cache zig-cache zig-out DerivedData Pods CMakeFiles
    CMakeCache.txt cmake_install.cmake compile_commands.json .deps .libs a.out config.log config.status
    config.cache stamp-h1 .ninja_log .ninja_deps cdk.out .serverless .aws-sam
""".split()
)
_OUTPUT_STARTS = ("cmake-build-", ".coverage.")
_OUTPUT_ENDINGS = (".o", ".lo", ".la", ".a", ".so", ".dylib", ".class", ".gcda", ".gcno", ".gch", ".beam")

# Common names, which count only beside a file of the tool that generates them.
_OUTPUT_BESIDE = {
    "vendor": ("composer.json", "go.mod", "Gemfile", "Cargo.toml"),
    "deps": ("mix.exs",),
    "bin": ("obj", "go.mod"),
    "site": ("mkdocs.yml",),
    "builddir": ("meson.build",),
    "Makefile": ("Makefile.in", "Makefile.PL", "CMakeCache.txt"),
    "Makefile.in": ("Makefile.am",),
    "config.h": ("config.h.in",),
    "configure": ("configure.ac",),
    "aclocal.m4": ("configure.ac",),
    "libtool": ("config.status",),
}
_NAMES = _CACHES | _OUTPUT | set(_OUTPUT_BESIDE)
# Tracked only so that git creates the folder.
_PLACEHOLDERS = (".gitkeep", ".keep", ".gitignore")
_OTHER_STORES = (".hg", ".jj", ".svn")
# A folder that holds none of these is no repository.
REPOSITORY_MARKS = frozenset({".git", "HEAD", *_OTHER_STORES})
_SEARCHED_NAMES = 300_000


def disposable(path: str, world: World) -> bool:
    """Whether `path` is, or lies in, build output or a pure cache. It need not exist."""
    return root_of(path, world) is not None


def root_of(path: str, world: World) -> str | None:
    """The build output or cache that `path` is, or lies in."""
    root = world.scope.writable_root(path)
    if root is None:
        return None
    folder = root.rstrip("/")
    for name in path[len(folder) + 1 :].split("/"):
        here = f"{folder}/{name}"
        is_cache = (name in _CACHES or name.endswith(_CACHE_ENDINGS)) and not _is_tracked(here, world)
        if is_cache or (_well_known(name, folder, world) and _rebuildable(here, path, world)):
            return None if _lies_in_repository(path, here, world) else here
        folder = here
    return None


def _lies_in_repository(path: str, output: str, world: World) -> bool:
    """A checkout inside build output, such as `pip install -e` makes, may hold work that is nowhere else."""
    while len(path) > len(output):
        if is_checkout(path, world):
            return True
        path = path.rpartition("/")[0]
    return False


def holds_repository(folder: str, world: World) -> bool:
    """Past a limit it stops looking. The guard still lets no `.git` go without an approval."""
    pending, seen = [world.host(folder)] if world.is_folder(folder) else [], 0
    while pending and seen < _SEARCHED_NAMES:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.name in REPOSITORY_MARKS and is_repository(os.path.dirname(entry.path)):
                    return True
                seen += 1
                pending += [entry.path] if entry.is_dir(follow_symlinks=False) else []
    return False


def is_checkout(folder: str, world: World) -> bool:
    return is_repository(world.host(folder))


def is_repository(folder: str) -> bool:
    """Whether the host's `folder` is a checkout of git, Mercurial, jj or Subversion, or a bare repository."""

    def has(name: str) -> bool:
        return os.access(f"{folder}/{name}", os.F_OK, follow_symlinks=False)

    dot_git = f"{folder}/.git"
    # uv leaves an empty file of that name in its cache.
    if has(".git") and (has(".git/HEAD") or (os.path.isfile(dot_git) and os.path.getsize(dot_git) > 0)):
        return True
    return any(map(has, _OTHER_STORES)) or all(map(has, ("HEAD", "objects", "refs")))


def _is_tracked(cache: str, world: World) -> bool:
    """Python writes its bytecode all the time, so git is not asked about that."""

    def look() -> bool:
        with suppress(git.NoEvidence):
            if repository := git.repository(cache.rpartition("/")[0], world):
                name = cache[len(repository.root) + 1 :]
                return bool(repository.paths("ls-files", "-z", "--", f":(literal){name}"))
        return False

    return (
        not cache.endswith("/__pycache__") and world.is_folder(cache) and world.once(("tracked", cache), look)
    )


def may_be_disposable(name: str) -> bool:
    """A quick test by name alone: false if nothing of this name is ever build output."""
    return (
        name in _NAMES or name.startswith(_OUTPUT_STARTS) or name.endswith(_CACHE_ENDINGS + _OUTPUT_ENDINGS)
    )


def _well_known(name: str, folder: str, world: World) -> bool:
    if name in _OUTPUT or name.startswith(_OUTPUT_STARTS) or name.endswith(_OUTPUT_ENDINGS):
        return True
    return name in _OUTPUT_BESIDE and any(world.exists(f"{folder}/{other}") for other in _OUTPUT_BESIDE[name])


def _rebuildable(output: str, path: str, world: World) -> bool:
    """Whether git ignores all of `output`, and `path` holds none of its placeholders."""
    if not world.exists(output) and not world.live:
        return True
    watched = world.once(("watched", output), lambda: _watched(output, world))
    return watched is not None and not any((name + "/").startswith(path + "/") for name in watched)


def _watched(output: str, world: World) -> list[str] | None:
    """The placeholders in `output` that git does not ignore. None if there is more, or git cannot tell."""
    repository = git.repository(output.rpartition("/")[0], world)
    # A checkout of its own, as for a published site, may hold commits that are nowhere else.
    if repository is None or world.exists(f"{output}/.git") or is_checkout(output, world):
        return None
    name = output[len(repository.root) + 1 :]
    try:
        if world.exists(output) and not world.is_folder(output):
            return [] if repository.listing([output]).state(output) == "ignored" else None
        # A name inside it is ignored by `build/`, by `build/*`, and by a `*` in its own .gitignore.
        if not repository.ask("check-ignore", "--no-index", "--", f"./{name}/any", ok=(0, 1)):
            return None
        seen = repository.paths("ls-files", "-z", "-c", "-o", "--exclude-standard", "--", f":(literal){name}")
    except git.NoEvidence:
        return None
    return seen if all(path.rpartition("/")[2] in _PLACEHOLDERS for path in seen) else None
