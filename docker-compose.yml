# Put POSTGRES_PASSWORD and REDIS_PASSWORD (letters and digits) in .env, then:
#   docker compose up --detach
#   docker compose exec dashboard iostrata link
# docs/deployment.md has the rest.
name: iostrata

x-stores: &stores
  IOSTRATA_DATABASE_URL: postgresql://iostrata:${POSTGRES_PASSWORD}@postgres/iostrata
  IOSTRATA_REDIS_URL: redis://default:${REDIS_PASSWORD}@127.0.0.1:16379/0
  IOSTRATA_WORKER_REDIS_URL: redis://:16379/0
  IOSTRATA_PUBLIC_URL: ${PUBLIC_URL:-http://127.0.0.1:8640}
  IOSTRATA_THIN_SAMPLES_AFTER_DAYS: ${THIN_SAMPLES_AFTER_DAYS:-}

x-worker: &worker
  restart: unless-stopped
  init: true
  # Time to take a stack down.
  stop_grace_period: 10m
  command:
    - sh
    - -ec
    - |
      test -e "$$IOSTRATA_WORKER_DIR/credentials.json" ||
        iostrata-worker enrol "$$URL" "$$(cat "/enrolment/$$NAME")" --name "$$NAME"
      iostrata-worker allow directory /scratch
      exec iostrata-worker run
  depends_on:
    dashboard: {condition: service_healthy}
  healthcheck:
    # A running worker holds this lock.
    test: [CMD-SHELL, '! flock --nonblock "$$IOSTRATA_WORKER_DIR/service.lock" true']
    interval: 30s
    start_period: 5m

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: iostrata
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=iostrata]
      interval: 3s
      start_period: 5m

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

  migrations:
    build: {context: ., target: dashboard}
    environment: *stores
    command:
      - sh
      - -ec
      - |
        iostrata migrate
        iostrata enrolment-token >/enrolment/files
        iostrata enrolment-token >/enrolment/storage
    volumes:
      - enrolment:/enrolment
    depends_on:
      postgres: {condition: service_healthy}

  dashboard:
    build: {context: ., target: dashboard}
    restart: unless-stopped
    init: true
    network_mode: service:redis
    environment: *stores
    depends_on:
      migrations: {condition: service_completed_successfully}
      redis: {condition: service_healthy, restart: true}
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8640/api/health')"]
      interval: 10s
      start_period: 5m

  # With no privileges, it measures only files in its volume.
  worker:
    <<: *worker
    build: {context: ., target: dashboard}
    environment: {NAME: files, URL: "http://redis:8640"}
    volumes:
      - worker:/var/lib/iostrata
      - scratch:/scratch
      - enrolment:/enrolment:ro

  # Root on this machine, with its devices. It touches none until one is allowed.
  storage-worker:
    <<: *worker
    profiles: [storage]
    build: {context: ., target: storage}
    privileged: true
    # Targets listen on the host's network, and cryptsetup waits for udev through its IPC. Its processes show who has
    # a device open, and lead to its own LVM, mdadm and iscsiadm.
    network_mode: host
    ipc: host
    pid: host
    environment: {NAME: storage, URL: "http://127.0.0.1:8640"}
    volumes:
      - storage-worker:/var/lib/iostrata
      - storage-scratch:/scratch
      - enrolment:/enrolment:ro
      - /dev:/dev
      # The host may mount configfs only later.
      - /sys:/sys:rslave
      - /run/udev:/run/udev

volumes:
  postgres:
  enrolment:
  worker:
  scratch:
  storage-worker:
  storage-scratch:
