# Put POSTGRES_PASSWORD and REDIS_PASSWORD (letters and digits) in .env, then:
#   docker compose up --detach
#   docker compose exec dashboard iostrata link
# The dashboard's own worker measures files in its volume. For other hosts to enrol, also set
# LISTEN=0.0.0.0 and PUBLIC_URL=http://THIS-MACHINE:8640.
name: iostrata

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: iostrata
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=iostrata]
      interval: 3s
      retries: 20

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --port, "16379", --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    # The dashboard shares this network, so that every worker finds Redis at the dashboard's address.
    ports:
      - ${LISTEN:-127.0.0.1}:8640:8640
      - ${LISTEN:-127.0.0.1}:16379:16379
    healthcheck:
      test: [CMD, redis-cli, -p, "16379", ping]
      interval: 3s
      retries: 20

  dashboard:
    build: .
    restart: unless-stopped
    init: true
    network_mode: service:redis
    stop_grace_period: 2m
    environment:
      IOSTRATA_DATABASE_URL: postgresql://iostrata:${POSTGRES_PASSWORD}@postgres/iostrata
      IOSTRATA_REDIS_URL: redis://default:${REDIS_PASSWORD}@127.0.0.1:16379/0
      IOSTRATA_WORKER_REDIS_URL: redis://:16379/0
      IOSTRATA_PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:8640}
    volumes:
      - data:/var/lib/iostrata
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy, restart: true}
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8640/api/health')"]
      interval: 10s
      start_period: 1m

volumes:
  postgres:
  data:
