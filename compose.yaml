# One server on Postgres. This file has never been run: see docs/guides/deploy.md.
services:
  killcord:
    build: .
    # The second name is the one that other containers on this network use.
    command: killcord serve --host 0.0.0.0 --url ${KILLCORD_PUBLIC_URL:-http://127.0.0.1:4242} --url http://killcord:4242
    environment:
      KILLCORD_DATABASE_URL: postgres://killcord@postgres/killcord
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    ports:
      - "127.0.0.1:4242:4242"
    depends_on:
      postgres:
        condition: service_healthy
    init: true
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: killcord
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    healthcheck:
      # Over TCP, which the image opens only once it has finished making the database.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "killcord"]
      interval: 2s
      retries: 30
    volumes:
      - postgres:/var/lib/postgresql/data
    restart: unless-stopped

volumes:
  postgres:
