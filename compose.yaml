# A whole deployment: a broker, the service and Alertmanager. Their settings are in the folder deployment.
#
#   docker compose up --build
#   docker compose exec broker mosquitto_pub -q 1 -t plant/r1/readings -m '{"co2": 1200}'
#
# Some seconds later the alarm shows at http://localhost:9093. A reading of 800 resolves it.
# The first start prints a token for http://localhost:8000; or put your own in CHRONICLE_TOKEN.
services:
  chronicle:
    build: .
    command: ["serve", "--config", "/etc/chronicle/chronicle.toml"]
    depends_on: [broker, alertmanager]
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      - BROKER=mqtt://broker:1883
      - ALERTMANAGER=http://alertmanager:9093
      - CHRONICLE_TOKEN
      - CHRONICLE_INGEST_TOKEN
      - CHRONICLE_READ_TOKEN
      - CHRONICLE_WEBHOOK
      - CHRONICLE_WEBHOOK_SECRET
    volumes:
      - data:/data
      - ./deployment:/etc/chronicle:ro
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    restart: unless-stopped
    stop_grace_period: 30s

  broker:
    image: eclipse-mosquitto:2
    ports:
      - "127.0.0.1:1883:1883"
    volumes:
      - ./deployment/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - broker:/mosquitto/data
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:latest
    ports:
      - "127.0.0.1:9093:9093"
    volumes:
      - ./deployment/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager
    restart: unless-stopped

volumes:
  data:
  broker:
  alertmanager:
