# A coordinator and three example sites on one host, with TLS, node authentication and masked uploads.
#   docker compose up --build --detach --wait
#   docker compose exec superlink umbel deploy run
#   docker compose cp north:/site/out/predictions.csv .
# For separate machines, `umbel deploy init` writes a file like this for each. See docs/deployment.md.
#
# Docker gives an empty volume the owner of the folder that it covers, and makes each `working_dir` as root.
# So the volumes that `setup` must write to are `nocopy` everywhere else.

x-confined: &confined
  user: "10001:10001"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  logging: {driver: local}
  restart: unless-stopped

x-umbel: &umbel
  <<: *confined
  build: .
  environment: {HOME: /tmp}

x-control: &control
  <<: *umbel
  working_dir: /coordinator
  environment: {HOME: /tmp, UMBEL_HOME: /coordinator}
  volumes: ["coordinator:/coordinator:nocopy"]
  network_mode: service:coordinator # Flower's own port is on the proxy's loopback, out of the sites' reach.

x-site: &site
  <<: *umbel
  working_dir: /site
  environment: {HOME: /tmp, UMBEL_HOME: /site/state}
  command: [umbel, deploy, join, "coordinator:8443"]
  depends_on:
    members: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, sh, -c, "find state/connected -mmin -1 | grep -q ."]
    interval: 10s
    timeout: 10s
    start_period: 60s

services:
  # On first start, makes the keys and the data, and gives each party only its own.
  setup:
    <<: *umbel
    command: [python, -m, umbel.deploy.example, coordinator, /example]
    volumes:
      - coordinator:/example/coordinator
      - north:/example/sites/north
      - north-state:/example/sites/north/state
      - south:/example/sites/south
      - south-state:/example/sites/south/state
      - west:/example/sites/west
      - west-state:/example/sites/west/state
    network_mode: none
    restart: "no"

  # The proxy, which is all that the sites can reach.
  coordinator:
    <<: *confined
    image: nginx:1.28.0-alpine
    working_dir: /coordinator
    entrypoint: [nginx]
    command: [-p, /coordinator/, -c, nginx.conf, -e, stderr]
    volumes: ["coordinator:/coordinator:ro,nocopy"]
    tmpfs: ["/coordinator/state/proxy:uid=10001,gid=10001"]
    depends_on:
      setup: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, curl, -fsS, --noproxy, "*", --cacert, tls/ca.crt, "https://127.0.0.1:8443/health"]
      interval: 10s
      timeout: 10s

  superlink:
    <<: *control
    command:
      - flower-superlink
      - --host=127.0.0.1
      - --port=8093
      - --ssl-ca-certfile=tls/ca.crt
      - --ssl-certfile=tls/server.crt
      - --ssl-keyfile=tls/server.key
      - --enable-supernode-auth
      - --database=state/superlink.db
      - --disable-runtime-dependency-installation
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          import httpx, ssl; trusted = ssl.create_default_context(cafile='tls/ca.crt');
          httpx.get('https://127.0.0.1:8093/health', verify=trusted, trust_env=False).raise_for_status()
      interval: 10s
      timeout: 10s
      start_period: 60s

  members:
    <<: *control
    command: [umbel, deploy, sync]
    restart: on-failure:5
    depends_on:
      superlink: {condition: service_healthy}

  north:
    <<: *site
    volumes: ["north:/site:ro,nocopy", "north-out:/site/out", "north-state:/site/state"]
  south:
    <<: *site
    volumes: ["south:/site:ro,nocopy", "south-out:/site/out", "south-state:/site/state"]
  west:
    <<: *site
    volumes: ["west:/site:ro,nocopy", "west-out:/site/out", "west-state:/site/state"]

  # The LLM server for `umbel explain --llm http://127.0.0.1:8000/v1`. See docs/bosq.md.
  #   export UMBEL_LLM_API_KEY=$(openssl rand -hex 24); docker compose --profile llm up --wait vllm
  vllm:
    profiles: [llm]
    image: vllm/vllm-openai:v0.33.0
    # An empty key would turn vLLM's check off. The shell refuses one when this service starts;
    # Compose's own ${KEY:?} would refuse it for every other service too.
    entrypoint: [sh, -c, ': "$${VLLM_API_KEY:?set UMBEL_LLM_API_KEY}"; exec vllm serve "$$@"', vllm]
    command:
      - ${UMBEL_LLM_MODEL:-Qwen/Qwen2.5-7B-Instruct}
      - --max-model-len=4096
      - --generation-config=vllm
      - --gpu-memory-utilization=${UMBEL_LLM_GPU_SHARE:-0.8} # The rest is for the encoder and the GNN.
    environment:
      VLLM_API_KEY: ${UMBEL_LLM_API_KEY:-}
      HF_TOKEN: ${HF_TOKEN:-}
      HF_HOME: /cache/models
      VLLM_CACHE_ROOT: /cache/compiled
      VLLM_NO_USAGE_STATS: "1"
    ports: ["127.0.0.1:8000:8000"] # Loopback only: vLLM's /invocations generates text without the key.
    networks: [llm] # For the same reason, no other container shares its network.
    shm_size: 4gb
    volumes: ["llm-cache:/cache"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:8000/health"]
      interval: 10s
      timeout: 5s
      retries: 6
      start_period: 20m

networks:
  llm: {}

volumes:
  llm-cache: {}
  coordinator: {}
  north: {}
  north-out: {}
  north-state: {}
  south: {}
  south-out: {}
  south-state: {}
  west: {}
  west-out: {}
  west-state: {}
