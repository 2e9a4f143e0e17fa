# The coordinator. As the owner of this folder (not root), on a Linux machine:
#   export UMBEL_USER=$(id -u):$(id -g)    # With rootless Docker, 0:0.
#   docker compose up --build --detach --wait
#   umbel deploy run
# Sites need port @port. Never forward port @control_port: whoever reaches it can run code on this machine.
name: umbel-coordinator

x-confined: &confined
  user: "${UMBEL_USER:-@user}"
  working_dir: /coordinator
  network_mode: host # So that Flower's own port is bound to this machine's loopback, and to nothing else.
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  logging: {driver: local}

x-umbel: &umbel
  <<: *confined
  build: {context: image, args: {PYTHON: "@python", PACKAGES: "${UMBEL_PACKAGES:-}"}}
  environment:
    HOME: /tmp
    UMBEL_HOME: /coordinator
    FLWR_HOME: /coordinator/state/flwr
    FLWR_DISABLE_UPDATE_CHECK: "1"
    FLWR_TELEMETRY_ENABLED: "0"
  volumes:
    - .:/coordinator:ro,z # With z, SELinux lets containers use this folder and all in it.
    - ./state:/coordinator/state
    - ./runs:/coordinator/runs

services:
  superlink:
    <<: *umbel
    command:
      - flower-superlink
      - --host=127.0.0.1
      - --port=@control_port
      - --ssl-ca-certfile=tls/ca.crt
      - --ssl-certfile=tls/server.crt
      - --ssl-keyfile=tls/server.key
      - --enable-supernode-auth
      - --database=state/superlink.db
      - --disable-runtime-dependency-installation
    restart: unless-stopped
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import httpx, ssl; trusted = ssl.create_default_context(cafile='tls/ca.crt');
          httpx.get('https://127.0.0.1:@control_port/health', verify=trusted, trust_env=False).raise_for_status()
      interval: 10s
      timeout: 10s
      start_period: 60s

  # Admits the sites in members/ and shuts out all others, before the public port opens.
  members:
    <<: *umbel
    command: [umbel, deploy, sync]
    restart: on-failure:5
    depends_on:
      superlink: {condition: service_healthy}

  proxy:
    <<: *confined
    image: nginx:1.28.0-alpine
    entrypoint: [nginx]
    command: [-p, /coordinator/, -c, nginx.conf, -e, stderr]
    volumes:
      - ./nginx.conf:/coordinator/nginx.conf:ro
      - ./tls:/coordinator/tls:ro
      - ./state/proxy:/coordinator/state/proxy
    restart: unless-stopped
    depends_on:
      members: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, curl, -fsS, --noproxy, "*", --cacert, tls/ca.crt, "https://127.0.0.1:@port/health"]
      interval: 10s
      timeout: 10s
