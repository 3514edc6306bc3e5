"""The published figures, the peers and the workloads that sepgpu is timed on."""
