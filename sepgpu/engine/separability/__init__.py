"""Search, rule, prove."""
