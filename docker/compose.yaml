x-app: &app
  build: { context: .., dockerfile: docker/Dockerfile }
  init: true
  restart: unless-stopped
  environment:
    DATABASE_URL: postgres://jury:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in docker/.env}@postgres/jury
    REDIS_URL: redis://redis:6379/0
    LATENTJURY_PUBLIC_URL: ${LATENTJURY_PUBLIC_URL:-}
    LATENTJURY_MODELS: /models
    LATENTJURY_CORPORA: /corpora
    EMAIL_URL: ${EMAIL_URL:-}
    LATENTJURY_FROM_EMAIL: ${LATENTJURY_FROM_EMAIL:-}
    HF_TOKEN: ${HF_TOKEN:-}
  volumes:
    - home:/data
    - ./models:/models:ro
    - ./corpora:/corpora:ro
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  migrate:
    <<: *app
    command: [migrate, --noinput]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  site:
    <<: *app
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz', timeout=4)"]
      interval: 15s

  worker:
    <<: *app
    command: [worker]

  gpu-worker:
    <<: *app
    build: { context: .., dockerfile: docker/Dockerfile, args: { TORCH: cuda } }
    command: [worker, --device, "cuda:0"]
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: jury
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in docker/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, jury]
      interval: 5s
      retries: 12

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # it holds only nudges
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  home:
  database:
