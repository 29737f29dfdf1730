# heal for a team, on one machine. docs/service.md says what service.toml and service.env hold.
x-heal: &heal
  build:
    context: .
    dockerfile: Dockerfile.service
  image: heal-service
  init: true
  restart: unless-stopped
  env_file: service.env
  environment:
    HEAL_SERVICE_FILE: /etc/heal/service.toml
    HEAL_TEMPORAL: temporal:7233
  depends_on: [temporal]

services:
  # It asks for no password, so it is on a network that only heal's own containers share.
  temporal:
    image: temporalio/temporal
    command: server start-dev --headless --ip 0.0.0.0 --db-filename /home/temporal/state.db --sqlite-pragma journal_mode=wal
    restart: unless-stopped
    volumes: [temporal:/home/temporal]

  gateway:
    <<: *heal
    command: serve --no-worker --gateway-host 0.0.0.0
    ports: ["127.0.0.1:8787:8787"]
    volumes: [./service.toml:/etc/heal/service.toml:ro, state:/state]

  worker:
    <<: *heal
    command: worker
    stop_grace_period: 30s
    volumes: [./service.toml:/etc/heal/service.toml:ro, state:/state, /var/run/docker.sock:/var/run/docker.sock]

volumes:
  temporal:
  state:
