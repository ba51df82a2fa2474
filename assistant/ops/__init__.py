"""Looking after a deployment: migrations, backups, retention and health checks."""
