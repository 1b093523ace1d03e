# Spans from the Collector's Kafka exporter in, anomaly events out on a topic. See docs/kafka.md.
receivers:
  kafka:
    brokers: ${env:KAFKA_BROKERS:-localhost:9092}
    topic: otlp_spans
    encoding: otlp_proto
    group_id: burnline
    initial_offset: earliest

exporters:
  terminal:
  kafka:
    brokers: ${env:KAFKA_BROKERS:-localhost:9092}
    topic: burnline.anomalies
