# Stands in for both postgres:15 and redis:7, where no registry can be reached.
FROM debian:12-slim AS stores
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-15 redis-server \
    && rm -r /var/lib/postgresql/15 && install -d -o postgres -m 700 /var/lib/postgresql/data
COPY start-postgres /opt
ENV PATH=/usr/lib/postgresql/15/bin:$PATH
USER postgres
CMD ["sh", "-e", "/opt/start-postgres"]
