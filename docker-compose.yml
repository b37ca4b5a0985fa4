# PostgreSQL, the API and workers. The steps are in docs/deployment.md.
x-longmix: &longmix
  build: .
  image: longmix
  environment:
    LONGMIX_DATABASE_URL: postgresql://longmix@database/longmix
    # Apart from the URL, the password may hold any character.
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a secret of your own}
    LONGMIX_CORS_ORIGINS: ${LONGMIX_CORS_ORIGINS:-}
    LONGMIX_WORKERS: ${LONGMIX_WORKERS:-2}
  depends_on:
    database:
      condition: service_healthy
  init: true
  restart: unless-stopped
  stop_grace_period: 45s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

services:
  database:
    image: postgres:17
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: longmix
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a secret of your own}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, longmix]
      interval: 2s
      retries: 30
    restart: unless-stopped

  api:
    <<: *longmix
    command: [serve, --workers, "0"]
    # The service speaks plain HTTP, so it is published to this machine only, for a proxy that adds TLS.
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *longmix
    command: [worker]
    # A worker has no port. Its heartbeat shows in the API's /health/ready and /metrics.
    healthcheck:
      disable: true
    deploy:
      replicas: 2

volumes:
  database:
