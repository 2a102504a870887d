# Every compose command needs the password, so keep it in deploy/.env:
#   (umask 077; echo "REDIS_PASSWORD=$(openssl rand -hex 24)" > deploy/.env)
#   docker compose -f deploy/compose.yaml up --detach
name: crowdd

services:
  redis:
    image: redis:7.4-alpine
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?put letters and digits for it in deploy/.env}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
    ports: ["127.0.0.1:6379:6379"]
    volumes: [redis-data:/data]
    restart: unless-stopped

  crowdd:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # Every address inside the container; the port is published on the host's loopback alone.
    command: [serve, --metrics-host, 0.0.0.0, --metrics-port, "9464", --log-format, json]
    environment:
      CROWDD_REDIS_URL: redis://:${REDIS_PASSWORD}@redis:6379
    depends_on:
      redis:
        condition: service_healthy
    ports: ["127.0.0.1:9464:9464"]
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 30s
    restart: unless-stopped

  # For a token: docker compose -f deploy/compose.yaml exec web crowdd token create --role admin
  web:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # It speaks plain HTTP. To reach it from elsewhere, put a proxy with TLS in front.
    command: [web, --host, 0.0.0.0, --port, "8464"]
    environment:
      CROWDD_REDIS_URL: redis://:${REDIS_PASSWORD}@redis:6379
    depends_on:
      redis:
        condition: service_healthy
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen('http://127.0.0.1:8464/health', timeout=3)
    ports: ["127.0.0.1:8464:8464"]
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    stop_grace_period: 15s
    restart: unless-stopped

volumes:
  redis-data:
