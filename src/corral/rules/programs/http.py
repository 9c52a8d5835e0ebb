"""HTTP clients: a request asks when it writes to another host."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from corral.model.effects import UNKNOWN, Effect, Target, known, shown
from corral.rules import options
from corral.rules.call import Call
from corral.rules.options import Parsed, Spec
from corral.rules.programs import datastores, feeds, graphql, hosts, sql


class Request(NamedTuple):
    method: str
    urls: Sequence[str]
    bodies: Sequence[str] = ()
    # The connection goes somewhere else than the URL says.
    rerouted: bool = False


_READS = ("GET", "HEAD", "OPTIONS", "PROPFIND", "QUERY", "LIST")
# Search engines take their queries by POST.
_SEARCHES = ("/_search", "/_msearch", "/_count", "/_mget")


def effects(call: Call) -> Iterator[Effect]:
    read = {"curl": _curl, "curlie": _curl, "wget": _wget}.get(call.name, _httpie)
    for request in read(call):
        for url in request.urls:
            if rule := _rule(call, request, url):
                host, port, path = hosts.split(url)
                host += f":{port}" if port else ""
                # Without the user, password and query, which may hold secrets.
                name = f"{shown(request.method)} {host + path if known(url) else shown(url)}"
                yield call.effect(rule, [Target(name)], definite=known(url) and known(request.method))


def _rule(call: Call, request: Request, url: str) -> str:
    _, port, path = hosts.split(url)
    content = "\n".join([unquote(url.partition("?")[2].replace("+", " ")), *request.bodies])
    if datastores.deletes(request.method, port, path, content):
        return "http.datastore"
    if port in datastores.SQL_PORTS and (rule := _sql_rule(content)):
        return rule
    # In a container, loopback is still this machine; over ssh it is not.
    is_local = hosts.is_loopback(url) and not request.rerouted and not call.remote.startswith("ssh")
    if is_local or request.method in _READS:
        return "http.datastore" if datastores.drops(path, content) else ""
    if request.method == "DELETE":
        return "http.delete"
    queries = bool(request.bodies) and all(map(graphql.body_only_reads, request.bodies))
    return "" if request.method == "POST" and (queries or path.endswith(_SEARCHES)) else "http.write"


def _sql_rule(content: str) -> str:
    """The SQL is the body, or the field `query` or `q` of a form or a URL."""
    statements = re.sub(r"(?m)(^|&)(query|q)=|&\w+=", ";", content).replace("\n", ";\n", 1)
    return next((act.kind for act in sql.acts(statements, "mysql") if act.kind.startswith("sql.")), "")


def _overridden(method: str, headers: Sequence[str]) -> str:
    for name, _, value in (header.partition(":") for header in headers):
        if name.strip().lower() in ("x-http-method-override", "x-http-method", "x-method-override"):
            return value.strip().upper()
    return method.upper()


def _urls(parsed: Parsed) -> list[str]:
    """The operands, but for those that look like the value of an option that is not listed."""
    sure = [word for at, word in enumerate(parsed.operands) if at not in parsed.doubtful or "://" in word]
    return sure or list(parsed.operands)


def _body(call: Call, value: str) -> str:
    return feeds.from_file(call, value[1:]) if value.startswith("@") else feeds.from_argument(call, value)


CURL = Spec(
    "-X|--request= -d|--data= --data-ascii= --data-binary= --data-raw= --data-urlencode= --json= -F|--form= "
    "--form-string= -T|--upload-file= -G|--get -I|--head -H|--header= --url= -K|--config= -Q|--quote= "
    "-A|--user-agent= -b|--cookie= -c|--cookie-jar= -C|--continue-at= -D|--dump-header= -e|--referer= "
    "-m|--max-time= -o|--output= -P|--ftp-port= -r|--range= -t|--telnet-option= -u|--user= "
    "-w|--write-out= -x|--proxy= -y|--speed-time= -Y|--speed-limit= -z|--time-cond= --resolve= "
    "--connect-to= -U|--proxy-user= -E|--cert= "
    "--connect-timeout= --retry= --cacert= --key= -h|--help -V|--version -s|--silent -S|--show-error "
    "-L|--location -f|--fail -k|--insecure -i|--include -v|--verbose -N|--no-buffer --compressed "
    "-O|--remote-name --remote-name-all --output-dir= --no-clobber --skip-existing"
)
_CURL_DATA = ("--data", "--data-ascii", "--data-binary", "--data-raw", "--data-urlencode", "--json")


def _curl(call: Call) -> Iterator[Request]:
    transfers: list[list[str]] = [[]]
    for word in (*call.args, *_curl_config(call)):
        if word in ("--next", "-:"):
            transfers.append([])
        else:
            transfers[-1].append(word)
    for parsed in (options.parse(words, CURL) for words in transfers):
        if parsed.has("--help", "--version"):
            return
        method = _overridden(parsed.value("--request") or _curl_method(parsed), parsed.values("--header"))
        # With --get, the data goes into the URL's query.
        sends = method not in _READS or parsed.has("--get")
        bodies = [_body(call, value) for value in parsed.values(*_CURL_DATA) if sends]
        routes = parsed.values("--resolve", "--connect-to")
        # Both are `HOST:PORT:ADDRESS`, and one goes on with a port.
        rerouted = not all(hosts.is_loopback(route.split(":", 2)[-1]) for route in routes)
        yield Request(method, [*_urls(parsed), *parsed.values("--url")], bodies, rerouted)


def _curl_method(parsed: Parsed) -> str:
    if any(command.lower().lstrip("-+*").startswith(("dele", "rm")) for command in parsed.values("--quote")):
        return "DELETE"
    if parsed.has("--upload-file"):
        return "PUT"
    posts = parsed.has("--form", "--form-string") or (parsed.has(*_CURL_DATA) and not parsed.has("--get"))
    return "POST" if posts else "GET"


def _curl_config(call: Call) -> Iterator[str]:
    """The lines of each `-K` file, as arguments."""
    for file in options.parse(call.args, CURL).values("--config"):
        for line in feeds.from_file(call, file).splitlines():
            if found := re.match(r"\s*(-*)(\w[\w-]*)[\s=:]*(.*)", line):
                yield (found[1] or "--") + found[2]
                if found[3]:
                    yield found[3].strip().strip('"')


WGET = Spec(
    "--method= --post-data= --post-file= --body-data= --body-file= --header= -O|--output-document= "
    "-o|--output-file= -P|--directory-prefix= -U|--user-agent= -T|--timeout= -t|--tries= -e|--execute= "
    "-i|--input-file= -q|--quiet -h|--help -V|--version -N|--timestamping -c|--continue -nc|--no-clobber "
    "-nv -nd -np -nH -a= -A= -R= -l="
)


def _wget(call: Call) -> Iterator[Request]:
    parsed = options.parse(call.args, WGET)
    bodies = parsed.values("--post-data", "--body-data")
    bodies += [feeds.from_file(call, file) for file in parsed.values("--post-file", "--body-file")]
    method = _overridden(parsed.value("--method") or ("POST" if bodies else "GET"), parsed.values("--header"))
    if not parsed.has("--help", "--version"):
        yield Request(method, _urls(parsed) + parsed.values("--input-file"), bodies)


_HTTPIE = Spec(
    "-a|--auth= -A|--auth-type= -o|--output= -p|--print= -s|--style= --session= --session-read-only= "
    "--verify= --cert= --cert-key= --proxy= --timeout= --raw= --max-redirects= --offline -I|--ignore-stdin "
    "--pretty="
)
_METHODS = (*_READS, "POST", "PUT", "PATCH", "DELETE", "PURGE")


def _httpie(call: Call) -> Iterator[Request]:
    """`[METHOD] URL [ITEM...]`, where `a=b`, `a:=1` and `a@file` are data, and `a==b` and `a:b` are not."""
    parsed = options.parse(call.args, _HTTPIE)
    words = list(parsed.operands)
    method = words.pop(0) if words[1:] and (words[0].upper() in _METHODS or words[0].isupper()) else ""
    if not words or parsed.has("--offline", "--help", "--version"):
        return
    url, *items = words
    data = [item for item in items if re.match(r"[^:=@]*(:=|=(?!=)|@)", item)]
    bodies = [item.removeprefix("query=") for item in data if not item.startswith("variables")]
    bodies += parsed.values("--raw")
    if not parsed.has("--ignore-stdin") and (piped := feeds.from_stdin(call)):
        bodies.append(piped)
    method = _overridden(method or ("POST" if data or bodies else "GET"), items)
    yield Request(method, [f"localhost{url}" if url.startswith(":") else url], bodies)


_FORGE_API = Spec(
    "-X|--method= -f|--raw-field= -F|--field= -H|--header= --input= -q|--jq= -t|--template= -p|--preview= "
    "--hostname= --cache= -R|--repo= -h|--help",
    abbreviate=False,
)
_REQUESTS = r"repos/[\w.{}-]+/[\w.{}-]+/(issues|pulls)"
_COMMENTS = _REQUESTS + r"/(\d+/)?comments(/\d+(/replies)?)?"


def forge_api(call: Call) -> Iterator[Effect]:
    """`gh api` and `glab api`."""
    if "api" not in call.args:
        return
    parsed = options.parse(call.args, _FORGE_API)
    if parsed.operands[:1] != ("api",) or len(parsed.operands) < 2 or parsed.has("--help"):
        return
    endpoint = parsed.operands[1].strip("/")
    has_body = parsed.has("--raw-field", "--field", "--input")
    method = _overridden(
        parsed.value("--method") or ("POST" if has_body else "GET"), parsed.values("--header")
    )
    if method in _READS or endpoint == "markdown" or (endpoint == "graphql" and _only_queries(call, parsed)):
        return
    discusses = method in ("POST", "PATCH") and _discusses(endpoint, parsed)
    rule = "forge.delete" if method == "DELETE" else "forge.discuss" if discusses else "forge.api"
    yield call.effect(rule, [Target(shown(f"{method} {endpoint}"))], definite=UNKNOWN not in method)


def _discusses(endpoint: str, parsed: Parsed) -> bool:
    """A comment, or a new title or description as `gh pr edit` sets it. Other fields may close a request."""
    fields = {field.partition("=")[0] for field in parsed.values("--raw-field", "--field")}
    rewords = fields <= {"title", "body"} and not parsed.has("--input")
    return bool(
        re.fullmatch(_COMMENTS, endpoint) or (rewords and re.fullmatch(_REQUESTS + r"/\d+", endpoint))
    )


def _only_queries(call: Call, parsed: Parsed) -> bool:
    fields = (field.partition("=") for field in parsed.values("--raw-field", "--field"))
    bodies = [_body(call, value) for name, _, value in fields if name == "query"]
    bodies += [feeds.from_file(call, file) for file in parsed.values("--input")]
    return bool(bodies) and all(map(graphql.body_only_reads, bodies))
