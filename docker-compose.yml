# Demo agents → Collector → Kafka → burnline → Alertmanager → a pager that prints what it gets.
#   docker compose up --build                      one burnline
#   docker compose --profile cluster up --build    three, as a cluster
# The console is at http://localhost:4319. There are no tokens, so every port is published on loopback only.
name: burnline

x-image: &image
  build: .
  restart: unless-stopped
  init: true

x-burnline: &burnline
  <<: *image
  environment:
    BURNLINE_ALLOW_UNAUTHENTICATED: 'true'
  depends_on:
    kafka: { condition: service_healthy }
  stop_grace_period: 30s

x-member: &member
  <<: *burnline
  profiles: [cluster]
  command: run -c deploy/container.yaml -c deploy/stack.yaml -c deploy/stack-cluster.yaml

services:
  agents:
    <<: *image
    command: demo --send-to http://collector:4318
    # A restart would send the history a second time.
    restart: 'no'
    healthcheck: { disable: true }
    depends_on: [collector]

  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    restart: unless-stopped
    command: --config /etc/otel-collector.yaml
    environment:
      COLLECTOR_GRPC: 0.0.0.0:4317
      COLLECTOR_HTTP: 0.0.0.0:4318
      COLLECTOR_QUEUE_DIR: /queue
      KAFKA_BROKER: kafka:9092
    ports: ['127.0.0.1:4317:4317', '127.0.0.1:4318:4318']
    volumes: ['./otel-collector.yaml:/etc/otel-collector.yaml:ro', 'queue:/queue']
    depends_on:
      kafka: { condition: service_healthy }
      queue-owner: { condition: service_completed_successfully }

  # A new volume belongs to root, and the Collector does not run as root.
  queue-owner:
    image: busybox:1.37
    command: chown 10001:10001 /queue
    volumes: ['queue:/queue']

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 3
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ['kafka:/var/lib/kafka/data']
    healthcheck:
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server localhost:9092
      interval: 10s
      timeout: 20s
      retries: 12

  burnline:
    <<: *burnline
    # The empty name makes it the default, which --profile cluster replaces.
    profiles: ['', single]
    command: run -c deploy/container.yaml -c deploy/stack.yaml
    ports: ['127.0.0.1:4319:4319']
    volumes: ['./deploy:/app/deploy:ro', 'burnline:/data']

  burnline-1:
    <<: *member
    ports: ['127.0.0.1:4319:4319']
    volumes: ['./deploy:/app/deploy:ro', 'burnline-1:/data']

  burnline-2:
    <<: *member
    ports: ['127.0.0.1:4320:4319']
    volumes: ['./deploy:/app/deploy:ro', 'burnline-2:/data']

  burnline-3:
    <<: *member
    ports: ['127.0.0.1:4321:4319']
    volumes: ['./deploy:/app/deploy:ro', 'burnline-3:/data']

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    command: --config.file=/etc/alertmanager.yaml --storage.path=/alertmanager --cluster.listen-address=
    ports: ['127.0.0.1:9093:9093']
    volumes: ['./deploy/alertmanager.yaml:/etc/alertmanager.yaml:ro']

  pager:
    image: node:24-bookworm-slim
    restart: unless-stopped
    init: true
    user: node
    command: node /pager.mjs 8080
    volumes: ['./deploy/pager.mjs:/pager.mjs:ro']

volumes:
  queue:
  kafka:
  burnline:
  burnline-1:
  burnline-2:
  burnline-3:
