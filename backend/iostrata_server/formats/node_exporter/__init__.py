"""From the series of Prometheus's node_exporter to a recording. `recording.recording_of` is the way in."""
