detectors:
  default: { enabled: false }
