# The full image has the compiler that better-sqlite3 needs when no prebuilt binary can be fetched.
FROM node:24-bookworm AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm pkg delete scripts.prepare && npm ci
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build && npm prune --omit=dev \
  && rm -rf node_modules/better-sqlite3/deps node_modules/better-sqlite3/build/Release/obj*

FROM node:24-bookworm-slim
ENV NODE_ENV=production
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json LICENSE ./
COPY pipelines pipelines
COPY deploy/container.yaml deploy/
RUN ln -s /app/dist/cli/main.js /usr/local/bin/burnline && install -d -o node -g node /data
# The image's own user "node", by number so that Kubernetes can see that it is not root.
USER 1000:1000
VOLUME /data
EXPOSE 4317 4318 4319
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:4319/healthz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
ENTRYPOINT ["burnline"]
CMD ["run", "--config", "deploy/container.yaml"]
