"""GraphQL sends reads by POST too. This tells queries from mutations."""

import json
import re

_TOKEN = r'""".*?(?:"""|\Z)|"(?:[^"\\]|\\.)*+"?|#[^\n]*|\0[^\0]*\0|[{}()]|\w+'


def body_only_reads(body: str) -> bool:
    """Whether a request's body, as JSON or as a bare document, holds queries and nothing else."""
    try:
        parsed = json.loads(body, strict=False)
    except (ValueError, RecursionError):
        # JSON whose variables are not known yet does not parse, but its query may be there in full.
        found = re.findall(r'"query"\s*:\s*"((?:[^"\\]|\\.)*+)"', body, re.DOTALL)
        if found:
            return all(_only_reads(query.replace("\\n", "\n").replace('\\"', '"')) for query in found)
        return re.match(r"""\s*\{\s*["']""", body) is None and _only_reads(body)
    batch = parsed if isinstance(parsed, list) else [parsed]
    queries = [request.get("query") if isinstance(request, dict) else None for request in batch]
    return bool(queries) and all(isinstance(query, str) and _only_reads(query) for query in queries)


def _only_reads(document: str) -> bool:
    depth = 0
    # The first token of each definition.
    kinds: list[str] = []
    between_definitions = True
    for token in re.findall(_TOKEN, document, re.DOTALL):
        if token.startswith("#"):
            continue
        if between_definitions:
            kinds.append(token)
        depth += (token in ("{", "(")) - (token in ("}", ")"))
        between_definitions = depth == 0 and token == "}"
    complete = bool(kinds) and between_definitions
    return complete and all(kind in ("{", "query", "fragment", "subscription") for kind in kinds)
