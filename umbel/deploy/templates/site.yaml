# The site @name. Check site.toml, and then, as the owner of this folder (not root):
#   export UMBEL_USER=$(id -u):$(id -g)             # With rootless Docker, 0:0.
#   export UMBEL_DATA=/the/folder/with/your/graph    # Or put the graph into data/.
#   docker compose up --build --detach --wait
# Predictions appear in out/, and state/audit.jsonl records every request and answer.
# The site only calls out, to @address, and opens no port. It runs the code in image/, and no other.
name: umbel-site-@project

services:
  supernode:
    # Numba speeds up large graphs. Without it, the image is 200 MB smaller.
    build: {context: image, args: {PYTHON: "@python", PACKAGES: "numba ${UMBEL_PACKAGES:-}"}}
    command: [umbel, deploy, join, "@address"]
    user: "${UMBEL_USER:-@user}"
    working_dir: /site
    environment: {HOME: /tmp, UMBEL_HOME: /site/state}
    volumes:
      - .:/site:ro,z # With z, SELinux lets containers use this folder and all in it.
      - type: bind
        source: ${UMBEL_DATA:-./data}
        target: /site/data
        read_only: true
        bind: {create_host_path: false}
      - ./state:/site/state
      - ./out:/site/out
    network_mode: @network
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    logging: {driver: local}
    restart: unless-stopped # After a crash, Flower turns a node away until it has missed two heartbeats.
    healthcheck: # Healthy means in touch with the coordinator.
      test: [CMD, sh, -c, "find state/connected -mmin -1 | grep -q ."]
      interval: 10s
      timeout: 10s
      start_period: 60s
