#!/bin/bash
# Usage, as root: build-containers.sh MIRROR PROJECT OUTPUT
# Builds the Dockerfile, on stand-ins for debian:12-slim, postgres:15 and redis:7 that are made of Debian 12's packages.
set -euo pipefail
mirror=$1 project=$2 output=$3
buildah() { command buildah --root "$output/store" --runroot "$output/run" "$@"; }
build() { buildah build --quiet --isolation chroot --pull-never --layers --format docker "$@" >&2; }
work=$(mktemp -d -p /var/tmp)
trap 'rm -rf "$work"' EXIT

if ! buildah inspect --type image docker.io/library/redis:7 >/dev/null 2>&1; then
  mmdebstrap --quiet --variant=minbase bookworm "$work/debian.tar" "deb $mirror bookworm main"
  # pip and npm trust whom this machine trusts, since it may reach its indexes through a cache.
  cp /etc/ssl/certs/ca-certificates.crt "$work/trusted.crt"
  cat >"$work/postgres" <<'END'
#!/bin/sh -e
data=/var/lib/postgresql/data
if [ ! -e $data/PG_VERSION ]; then
  echo "$POSTGRES_PASSWORD" >/tmp/password
  initdb --pgdata $data --username "$POSTGRES_USER" --pwfile /tmp/password --encoding UTF8 --locale C.UTF-8
  echo 'host all all all scram-sha-256' >>$data/pg_hba.conf
  echo "CREATE DATABASE $POSTGRES_USER" | postgres --single -D $data postgres
fi
exec postgres -D $data -c listen_addresses='*'
END
  cat >"$work/Dockerfile" <<'END'
FROM scratch AS base
ADD debian.tar /
COPY trusted.crt /etc/
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin PIP_CERT=/etc/trusted.crt NODE_EXTRA_CA_CERTS=/etc/trusted.crt

FROM base AS postgres
RUN apt-get update -qq && apt-get install -qqy --no-install-recommends postgresql-15 && rm -r /var/lib/apt/lists/* /var/lib/postgresql/15 \
    && install -d -o postgres -m 700 /var/lib/postgresql/data
COPY postgres /start
ENV PATH=/usr/lib/postgresql/15/bin:$PATH
USER postgres
CMD ["sh", "-e", "/start"]

FROM base AS redis
RUN apt-get update -qq && apt-get install -qqy --no-install-recommends redis-server && rm -r /var/lib/apt/lists/*
END
  build --target base --tag docker.io/library/debian:12-slim "$work"
  build --target postgres --tag docker.io/library/postgres:15 "$work"
  build --target redis --tag docker.io/library/redis:7 "$work"
fi
build --target dashboard --tag docker.io/library/iostrata-dashboard "$project"
build --target storage --tag docker.io/library/iostrata-storage-worker "$project"

for pair in postgres=postgres:15 redis=redis:7 dashboard=iostrata-dashboard:latest storage=iostrata-storage-worker:latest; do
  archive=$output/${pair%=*}.tar
  rm -f "$archive"
  buildah push --quiet "docker.io/library/${pair#*=}" "docker-archive:$archive:${pair#*=}"
  chmod 644 "$archive"
done
