# From the repository's root: docker build -f examples/kubernetes/Dockerfile -t heddle:0.2.0 .
FROM rust:1-bookworm AS build
COPY . /src
RUN cargo install --locked --path /src --root /out
RUN /src/.ci/notices /out/doc/third-party && cp /src/LICENSE /out/doc

FROM debian:bookworm-slim
# For registries.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/heddle /usr/local/bin/heddle
COPY --from=build /out/doc /usr/share/doc/heddle
USER 65532
ENTRYPOINT ["heddle"]
