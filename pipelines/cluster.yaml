# Start as many copies as you need, each with a data folder of its own. See docs/cluster.md.
receivers:
  kafka:
    brokers: ${env:KAFKA_BROKERS:-localhost:9092}
    topic: otlp_spans
  otlp:
    protocols:
      http:
        endpoint: ${env:BURNLINE_OTLP_ENDPOINT:-localhost:4318}

exporters:
  terminal:
  # With the same brokers as the cluster, each event is written exactly once.
  kafka:
    brokers: ${env:KAFKA_BROKERS:-localhost:9092}
    topic: burnline.anomalies

service:
  data_dir: ${env:BURNLINE_DATA_DIR:-.burnline}
  api:
    endpoint: ${env:BURNLINE_API_ENDPOINT:-localhost:4319}
  cluster:
    brokers: ${env:KAFKA_BROKERS:-localhost:9092}
    id: burnline
    # The most instances that can share the state. It cannot be changed later.
    partitions: 6
