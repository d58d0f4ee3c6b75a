# Any base will do that has Node.js 20.19 or later, npm, a shell and flock.
ARG BASE_IMAGE=node:24-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY . .
RUN npm ci --ignore-scripts --no-audit && npm run build && mkdir /link && ln -s /opt/startup-monitor/startup-monitor /link/

FROM ${BASE_IMAGE}
COPY --from=build /src/dist /src/LICENSE /opt/startup-monitor/
COPY --from=build /link /usr/local/bin
ENTRYPOINT ["startup-monitor"]
