"""The numerical work of the probes: arrays in, arrays out."""
