services:
  # The LLM server for `umbel explain --llm http://127.0.0.1:8000/v1`. See docs/bosq.md.
  #   export UMBEL_LLM_API_KEY=$(openssl rand -hex 24); docker compose --profile llm up --wait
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
