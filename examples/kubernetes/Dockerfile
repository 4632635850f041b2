# From the repository's root: docker build -f examples/kubernetes/Dockerfile -t heddle:0.2.0 .
FROM rust:1-bookworm AS build
COPY . /src
RUN cargo install --locked --path /src --root /out

FROM debian:bookworm-slim
# For registries.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/heddle /usr/local/bin/heddle
USER 65532
ENTRYPOINT ["heddle"]
