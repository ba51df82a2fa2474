"""The engine, transactions, leases and the log's tables."""
