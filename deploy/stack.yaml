# Over container.yaml, for docker-compose.yml: spans from Kafka; events to the log, Kafka and Alertmanager.
receivers:
  kafka:
    brokers: ${env:KAFKA_BROKER:-kafka:9092}
    topic: ${env:KAFKA_TOPIC:-otlp_spans}
    group_id: ${env:KAFKA_GROUP:-burnline}
    initial_offset: earliest

exporters:
  terminal:
  kafka:
    brokers: ${env:KAFKA_BROKER:-kafka:9092}
    topic: ${env:KAFKA_EVENTS_TOPIC:-burnline.anomalies}
  alertmanager:
    endpoints: ['${env:ALERTMANAGER_URL:-http://alertmanager:9093}']
    min_severity: warning
