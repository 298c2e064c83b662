# `killcord serve` in a container. This file has never been built: see docs/guides/deploy.md.
FROM node:22-slim AS build
WORKDIR /app
COPY . .
RUN npm ci --ignore-scripts && npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-slim
WORKDIR /app
COPY --from=build /app/package.json /app/schema.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/killcord && install -d -o node -g node -m 700 /data
USER node
# The SQLite ledger, unless KILLCORD_DATABASE_URL names a Postgres.
ENV KILLCORD_HOME=/data
VOLUME /data
EXPOSE 4242
HEALTHCHECK --interval=10s --timeout=5s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:4242/health').then((answer) => process.exit(answer.ok ? 0 : 1))"]
CMD ["killcord", "serve", "--host", "0.0.0.0"]
