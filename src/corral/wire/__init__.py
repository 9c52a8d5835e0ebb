"""The wire: what a command says to a database or a listed service, read before the server sees it.

The guard hands over a connection, and takes the effects that are found here to the judge and the gate.

relay               carries each connection on a thread of its own
connection          who is talking to whom, and how an effect is reported
transport/          sockets and TLS
postgres/, mysql/   the protocols of SQL servers; sql/ holds what they share
redis, http/        Redis, and services
"""
