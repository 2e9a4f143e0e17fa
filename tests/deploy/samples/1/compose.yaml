# The site north. Check site.toml, and then, as the owner of this folder (not root):
#   export UMBEL_USER=$(id -u):$(id -g)
#   export UMBEL_DATA=/the/folder/with/your/graph    # Or put the graph into data/.
#   docker compose up --build --detach --wait
# Predictions appear in out/. The site only calls out, to localhost:18443, and opens no port.
# It runs whatever code that coordinator sends, with access to the graph.
name: umbel-site-north

services:
  supernode:
    build: {context: image, args: {PYTHON: "3.11.7"}}
    command:
      - flower-supernode
      - --superlink=localhost:18443
      - --root-certificates=ca.crt
      - --auth-supernode-private-key=keys/node.key
      - --node-config=site.toml
      - --host=127.0.0.1
      - --port=9094
    user: "${UMBEL_USER:-10001:10001}"
    working_dir: /site
    environment:
      HOME: /tmp
      FLWR_HOME: /site/state/flwr
      FLWR_DISABLE_UPDATE_CHECK: "1"
      FLWR_TELEMETRY_ENABLED: "0"
    volumes:
      - .:/site:ro
      - type: bind
        source: ${UMBEL_DATA:-./data}
        target: /site/data
        read_only: true
        bind: {create_host_path: false}
      - ./state:/site/state
      - ./out:/site/out
    network_mode: host
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    logging: {driver: local}
    restart: unless-stopped # After a crash, Flower turns a node away until it has missed two heartbeats.
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get('http://127.0.0.1:9094/health', trust_env=False).raise_for_status()
      interval: 10s
      timeout: 10s
      start_period: 60s
