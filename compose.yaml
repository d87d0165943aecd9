# docker compose up --build
# The first start prints a token; or put your own in CHRONICLE_TOKEN. See docs/operations.md.
services:
  chronicle:
    build: .
    command: ["serve", "/rules"]
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      - CHRONICLE_TOKEN
      - CHRONICLE_INGEST_TOKEN
      - CHRONICLE_READ_TOKEN
      - CHRONICLE_WEBHOOK
      - CHRONICLE_WEBHOOK_SECRET
    volumes:
      - data:/data
      # The short form would take CHRONICLE_RULES=rules for the name of a volume.
      - type: bind
        source: ${CHRONICLE_RULES:-./samples/plant}
        target: /rules
        read_only: true
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  data:
