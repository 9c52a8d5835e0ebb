"""The files that curl and wget write. What they send is read in programs/http.py."""

from collections.abc import Iterator

from corral.model.effects import UNKNOWN, Effect
from corral.rules.call import Call
from corral.rules.files import acting, arguments, last_name, output, under
from corral.rules.options import Parsed
from corral.rules.programs.http import CURL, WGET


def curl(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, CURL)
    names = parsed.values("-o")
    if parsed.has("-O", "--remote-name-all"):
        names += _remote_names(parsed)
    names = [under(parsed.value("--output-dir"), name) for name in names if name != "-"]
    keeps = parsed.has("--no-clobber", "--skip-existing", "-C")
    yield from acting(call, "files.write" if keeps else "files.download", names, follow=True)
    yield from output(call, parsed.values("-D"))
    yield from acting(call, "files.write", [name for name in parsed.values("-c") if name != "-"], follow=True)


def _remote_names(parsed: Parsed) -> list[str]:
    urls = [word for word in (*parsed.operands, *parsed.values("--url")) if "/" in word or UNKNOWN in word]
    return [last_name(url if UNKNOWN in url else url.partition("?")[0].partition("#")[0]) for url in urls]


def wget(call: Call) -> Iterator[Effect]:
    parsed = arguments(call, WGET)
    folder = parsed.value("-P")
    names = [name for name in parsed.values("-O") if name != "-"]
    if parsed.has("-N") and not parsed.has("-O"):
        names = [under(folder, name) for name in _remote_names(parsed)]
    yield from acting(
        call, "files.write" if parsed.has("-c", "-nc") else "files.download", names, follow=True
    )
    yield from output(call, parsed.values("-o"))
    if folder and not parsed.has("-O"):
        yield from acting(call, "files.write", [folder], follow=True)
