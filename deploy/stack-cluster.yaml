# Over stack.yaml: each instance that starts with it joins one cluster.
service:
  cluster:
    brokers: ${env:KAFKA_BROKER:-kafka:9092}
