# What the image starts with. Give a file of your own as a further --config, and it merges over this one.
receivers:
  otlp:
    protocols:
      http:
        endpoint: ${env:BURNLINE_OTLP_HTTP:-0.0.0.0:4318}
      grpc:
        endpoint: ${env:BURNLINE_OTLP_GRPC:-0.0.0.0:4317}

service:
  data_dir: ${env:BURNLINE_DATA_DIR:-/data}
  api:
    endpoint: ${env:BURNLINE_API_ENDPOINT:-0.0.0.0:4319}
    public_url: ${env:BURNLINE_PUBLIC_URL:-http://localhost:4319}
    allow_unauthenticated: ${env:BURNLINE_ALLOW_UNAUTHENTICATED:-false}
  auth:
    send: ${env:BURNLINE_SEND_TOKEN:-[]}
    read: ${env:BURNLINE_READ_TOKEN:-[]}
    steer: ${env:BURNLINE_STEER_TOKEN:-[]}
