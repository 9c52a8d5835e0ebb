# What only a connection shows. Statements that are read there fall under the rules for their clients.

- rules:
    - id: database.many-rows
      verb: drop
      risk: destructive
      reason: deletes or changes more rows than databases.max_rows
      hint: Count the rows that the condition picks, with a SELECT, and tell the person.
    - id: database.into-scratch
      verb: drop
      risk: destructive
      reason: moves data into a scratch database, where it can be dropped without a question
      hint: Copy it there instead.
    - id: database.unread
      verb: connect
      risk: outward
      reason: connects to a database on another host, and corral cannot read what it sends
      hint: Use a database on this machine, or a person can set databases.unseen to allow.
    - id: api.read
      verb: fetch
      risk: read
      decision: allow
      reason: reads from a service
    - id: api.write
      verb: send
      risk: outward
      reason: writes to a service
      hint: Read with a GET, and tell the person what should be sent.
    - id: api.delete
      verb: send
      risk: destructive
      reason: deletes something at a service
      hint: Read it with a GET, and tell the person what should go.
