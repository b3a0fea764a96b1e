#!/bin/sh
# Starts Postgres, and first makes its database if the volume is new. Any arguments are passed on.
set -eu

if [ ! -d "$PGDATA" ]; then
  # Made aside and then moved, so that a pod that is killed halfway leaves no half-made database.
  new=$PGDATA.new
  rm -rf "$new"
  printenv PGPASSWORD >/tmp/password
  initdb -D "$new" --username "$PGUSER" --pwfile /tmp/password --auth scram-sha-256 --encoding UTF8 --locale C
  rm /tmp/password
  echo "host all all all scram-sha-256" >>"$new/pg_hba.conf"
  echo "create database $PGDATABASE" | postgres --single -D "$new" postgres
  mv "$new" "$PGDATA"
fi

# The kubelet adds group permissions at each mount, and Postgres refuses those.
chmod 700 "$PGDATA"
exec postgres -c listen_addresses='*' -c unix_socket_directories="$PGHOST" -c max_connections=200 "$@"
