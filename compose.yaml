# Untested: this file has not been run. See docs/deployment.md.
services:
  threadkeep:
    build: .
    init: true
    restart: unless-stopped
    # Longer than the time that replies get to finish.
    stop_grace_period: 60s
    # On loopback only: a proxy that speaks TLS goes in front.
    ports: ["127.0.0.1:8765:8765"]
    # Other settings, and the provider's key.
    env_file: .env
    environment:
      THREADKEEP_API_KEY: ${THREADKEEP_API_KEY:?set it in .env}
      THREADKEEP_MODEL: ${THREADKEEP_MODEL:?set it in .env}
      THREADKEEP_WORKERS: ${THREADKEEP_WORKERS:-2}
      THREADKEEP_DATABASE_URL: postgresql://threadkeep@database/threadkeep
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["data:/data"]
    depends_on:
      database: { condition: service_healthy }

  database:
    # No newer than the image's pg_dump.
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: threadkeep
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=threadkeep"]
      interval: 5s

volumes:
  data:
  database:
