"""The HTTP requests that delete a datastore's content in bulk. They ask on any host, loopback included.

A store is known by its usual port, or by a path that no ordinary application has.
"""

import re

# Matched against "METHOD :PORT/PATH", without the query or a last slash.
_DELETING = (
    # Elasticsearch and OpenSearch; CouchDB. One document passes.
    r"DELETE :(9200|5984)(/[^/]*)?",
    r"DELETE :9200/_(?!search|pit|async_search).*",
    r"DELETE .*/_(snapshot|data_stream|index_template|all)(/.*)?",
    r"\w+ .*/_(delete_by_query|update_by_query|purge)",
    r"POST (.*/_snapshot/.*/_(restore|cleanup)|:9200/[^/]+/_close)",
    # Quickwit, Marqo, Druid, Pinot and Fuseki
    r"(DELETE :(7280|8882)(/api/v1)?/indexes/[^/]+|PUT :7280/api/v1/indexes/[^/]+/clear)",
    r"DELETE :(\d*/druid/.*|9000/(tables|segments|schemas)/.*|\d*/\$/datasets/.*)",
    # Meilisearch, Typesense, Qdrant, Chroma, Weaviate and Milvus
    r"DELETE :7700/(indexes/[^/]+(/documents|/settings)?|keys/.*|tasks)",
    r"POST :7700/(indexes/[^/]+/documents/delete(-batch)?|swap-indexes)",
    r"DELETE :(8108|6333)/(collections/[^/]+(/documents|/snapshots/.*)?|keys/.*|snapshots/.*)",
    r"POST :6333/collections/[^/]+/points/delete",
    r"(DELETE :\d*/api/v[12](/tenants/.*)?/collections/[^/]+|POST :8000/api/v[12]/reset)",
    r"DELETE :\d*/v1/(schema/[^/]+|batch/objects)",
    r"POST .*/vectordb/\w+/drop",
    # Prometheus and the stores that copy its API; Loki, InfluxDB, Grafana
    r"\w+ .*/admin/tsdb/(delete_series|clean_tombstones)",
    r"(POST|PUT) .*/loki/api/v1/delete",
    r"(DELETE :9091/metrics/.*|PUT .*/api/v1/admin/wipe)",
    r"POST :8086/api/v2/delete",
    r"DELETE :(8086|8181)/api/v[23]/.*",
    r"DELETE :\d*/api/(dashboards/uid|datasources)/.*",
    # Consul, Vault, Nomad and etcd
    r"DELETE :(8500|8200|4646)/v1/.*",
    r"(POST|PUT) :8200/v1/(sys/seal|.*/destroy/.*)",
    r"(DELETE :2379/v2/keys.*|POST :2379/v3\w*/kv/deleterange)",
    # Pulsar, NSQ and Keycloak
    r"DELETE :\d*(/admin/v[23]/(persistent|namespaces|tenants)/.*|(/auth)?/admin/realms/[^/]+)",
    r"POST :41[56]1/(topic|channel)/(delete|empty)",
    # RabbitMQ; Kafka's REST proxy, Connect and schema registry
    r"DELETE :15672/api/.*",
    r"DELETE :808[123]/(subjects|connectors|(v3/clusters/.*/)?topics)/.*",
    # Couchbase, ArangoDB, Jenkins, Kong, a container registry, Docker's engine
    r"(DELETE :8091/pools/.*|POST :8091/.*/doFlush)",
    r"POST :\d*/job/.*/doDelete",
    r"(DELETE :8529/.*_api/(database|collection)/[^/]+|PUT :8529/.*/truncate)",
    r"DELETE :8001/(services|routes|plugins|consumers|upstreams)/.*",
    r"DELETE :\d*/v2/.*/manifests/.*",
    r"(DELETE :2375/.*|POST :2375/.*/prune)",
)
# Solr, Dgraph and Neo4j take their orders in the query or the body: a path, and what to look for there.
_BY_CONTENT = {
    r"/solr/.*": r'(?i)action=(delete|unload)|<delete>\s*<query>|"delete"\s*:\s*\{\s*"query',
    r"/alter": r'"drop_(all|op|attr)"',
    r"/db/\w+/(tx|query).*": r"(?i)MATCH \([\w:]*\) (DETACH )?DELETE|DROP DATABASE",
}
# ClickHouse and InfluxDB 1 take SQL.
SQL_PORTS = ("8123", "8086")
# Trino, QuestDB, rqlite, libSQL, CrateDB, ksqlDB, SurrealDB and others take statements at such a path.
_STATEMENTS = r".*/(_?k?sql|exec|execute|query|statement|pipeline)/?"
_DROP = r"""(?im)(^|[="']) ?(DROP|REMOVE|TRUNCATE)[ +](TABLE|DATABASE|SCHEMA|NAMESPACE|STREAM)\b"""


def deletes(method: str, port: str, path: str, content: str) -> bool:
    """`content` is the URL's query and the body."""
    if any(re.fullmatch(place, path) and re.search(order, content) for place, order in _BY_CONTENT.items()):
        return True
    # VictoriaMetrics deletes on a GET too.
    if method in ("GET", "HEAD", "OPTIONS") and not path.endswith("/delete_series"):
        return False
    request = f"{method} :{port}{path.rstrip('/')}"
    return any(re.fullmatch(pattern, request) for pattern in _DELETING)


def drops(path: str, content: str) -> bool:
    return bool(re.fullmatch(_STATEMENTS, path) and re.search(_DROP, content))
