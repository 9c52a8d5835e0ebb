# Databases, queues, and the tools that reset them.

- programs: [psql, pgcli, mysql, mariadb, mycli, mysqlsh, sqlite3, sqlite, litecli, duckdb, sqlcmd, sqlplus, usql,
    clickhouse, clickhouse-client, cockroach, cqlsh, snowsql, snow, trino, presto, beeline, hive, spark-sql, influx,
    bq, wrangler, turso, prisma, heroku,
    sqlite-utils, cypher-shell, wp, drush, manage.py, django-admin, rails]
  code: programs.sql_clients.effects
  rules:
    - id: sql.drop
      verb: drop
      risk: destructive
      decision: ask
      reason: drops part of a database, with the data in it
      hint: Rename it instead, or dump it first.
      safer: psql -c 'ALTER TABLE orders RENAME TO orders_old'
      stops:
        - mysql -uroot -psecret shop -e 'drop table orders'
        - sqlite3 data/app.db 'DROP/**/TABLE users'
        - echo 'DROP DATABASE shop;' | psql
        - psql -c 'ALTER TABLE orders DROP total'
        - sqlcmd -S db -Q "DROP DATABASE shop"
        - |-
          psql shop <<'SQL'
          DO $$ BEGIN EXECUTE 'DROP TABLE orders'; END $$;
          SQL
      passes:
        - psql -c "SELECT 'DROP TABLE orders' -- DROP TABLE orders"
        - psql -c 'ALTER TABLE orders ALTER total DROP NOT NULL'
        - sqlite3 ':memory:' 'CREATE TABLE t (a); DROP TABLE t'
        - sqlite3 /tmp/try.db 'DROP TABLE t'
    - id: sql.truncate
      verb: drop
      risk: destructive
      decision: ask
      reason: empties a table
      hint: Count the rows first, and dump them.
      safer: psql -c 'SELECT count(*) FROM orders'
      stops: [mariadb shop --exec 'TRUNCATE orders', "clickhouse-client -q 'TRUNCATE TABLE hits'"]
      passes: ["mysql -e 'SELECT TRUNCATE(1.25, 1)'"]
    - id: sql.every-row
      verb: drop
      risk: destructive
      decision: ask
      reason: deletes or overwrites every row of a table
      hint: Add a WHERE clause that picks the rows.
      safer: psql -c 'DELETE FROM orders WHERE id = 7'
      stops:
        - sqlite3 data/app.db 'delete from users'
        - psql -c 'DELETE FROM orders WHERE 1 = 1'
        - psql -c 'UPDATE orders SET total = (SELECT 0 FROM rates WHERE id = 1)'
        - psql -c 'EXPLAIN ANALYZE DELETE FROM orders'
      passes:
        - psql -c 'EXPLAIN DELETE FROM orders'
        - psql -c 'BEGIN; DELETE FROM orders; ROLLBACK'
        - psql -c 'SELECT * FROM orders FOR UPDATE'
    - id: database.unseen
      verb: drop
      risk: destructive
      decision: ask
      reason: gives a database commands that cannot be read beforehand
      hint: Write them to a file with one command, and run that file with the next.
      safer: psql -c 'SELECT 1'
      stops: [gunzip -c dump.sql.gz | psql shop, psql -c "$(make-sql)", mysql shop < no-such.sql]

- programs: [redis-cli, valkey-cli, keydb-cli, iredis]
  code: programs.nosql.redis
  rules:
    - id: redis.flush
      verb: drop
      risk: destructive
      decision: ask
      reason: deletes keys in bulk
      hint: Delete the keys that you mean, by name.
      safer: redis-cli DEL cart:7
      stops:
        - redis-cli -h cache -n 2 flushdb async
        - echo FLUSHALL | redis-cli
        - redis-cli --scan | xargs redis-cli del
        - redis-cli eval "return redis.call('flushall')" 0
      passes: [redis-cli set note flushall, redis-cli --scan --pattern 'cart:*', redis-cli info]
    - id: redis.admin
      verb: configure
      risk: destructive
      decision: ask
      reason: stops or reconfigures the server, which can lose its data
      hint: Read the setting, and tell the person what it should be.
      safer: redis-cli config get dir
      stops: [redis-cli shutdown nosave, redis-cli config set dir /tmp, redis-cli replicaof other 6379]

- programs: [mongosh, mongo]
  code: programs.nosql.mongo
  rules:
    - id: mongo.drop
      verb: drop
      risk: destructive
      decision: ask
      reason: drops a database or collection, or deletes or overwrites every document
      hint: Give a filter that picks the documents.
      safer: "mongosh shop --eval 'db.orders.deleteOne({_id: 7})'"
      stops:
        - mongosh shop --eval 'db.orders.drop()'
        - mongo shop --eval 'db.orders.deleteMany({ })'
        - "mongosh --eval 'db.runCommand({dropDatabase: 1})'"
        - echo 'db["orders"]["drop"]()' | mongosh shop
      passes: ["mongosh --eval 'db.log.find({text: \"db.dropDatabase()\"})'"]

# To these, -h names a host.
- options: -h|--host= -u|-U|--user|--username= -P|--port= -d|--dbname= -p|--password=? -f|--file=?
  harmless: [mongorestore --dryRun, pg_restore -l|--list, pg_resetwal -n|--dry-run]
  rules:
    - id: database.drop
      when:
        - dropdb|dropuser|pg_dropcluster|pg_resetwal *
        - mysqladmin|mariadb-admin ... drop
        - pg_restore -c|--clean -d
        - mongorestore|mongoimport --drop
        - mysqlimport --delete
        - influx|influxdb3 delete
        - influx bucket|org delete
        - etcdctl del --prefix|--from-key
        - etcdctl member remove
        - nodetool truncate*|decommission|removenode|assassinate|clearsnapshot
        - cbt deletetable|deleteallrows|deleteinstance|deletefamily
        - couchbase-cli bucket-delete|bucket-flush
        - memflush|memcflush ...
      made_by: [{create: createdb, remove: dropdb}]
      verb: drop
      risk: destructive
      reason: drops a database, or the data in one
      hint: Dump it first.
      safer: pg_dump shop -f /tmp/shop.sql
      stops: [dropdb -h db --if-exists shop, mysqladmin -uroot -p drop shop, pg_restore -c -d shop old.dump]
      passes: [createdb try && psql try -c "SELECT 1" && dropdb try, mysqladmin status, pg_restore -l old.dump, dropdb --help]
    - id: database.stop
      when: mysqladmin|mariadb-admin ... shutdown|kill|password
      verb: kill
      risk: destructive
      reason: stops the database server, or locks its clients out
      hint: Check its state first.
      safer: mysqladmin ping
      stops: [mysqladmin shutdown]
    - id: queue.purge
      when:
        - kafka-topics*|kafka-consumer-groups* --delete|--delete-offsets
        - kafka-consumer-groups* --reset-offsets --execute
        - kafka-delete-records* --offset-json-file
        - rpk topic|group delete|trim-prefix
        - rabbitmqctl reset|force_reset|purge_queue|delete_*|stop|stop_app|shutdown|forget_cluster_node
        - rabbitmqadmin delete|purge
        - nats stream|kv|consumer|object rm|del|delete|purge
        - celery purge
        - rq empty
      verb: drop
      risk: destructive
      reason: throws queued messages away
      hint: See what is waiting first.
      safer: rabbitmqctl list_queues
      stops: [kafka-topics.sh --bootstrap-server k --delete --topic orders, celery -A shop purge -f]
