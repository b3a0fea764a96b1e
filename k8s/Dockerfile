# Build it with k8s/build-image, or from the repository's root: docker build -f k8s/Dockerfile .

# `prebuilt` takes the files from the build context instead of compiling them, and pulls nothing.
ARG SOURCE=compiled

FROM docker.io/library/rust:1-bookworm AS compiled
# For example, --no-default-features leaves out the built-in model.
ARG CARGO_FLAGS=
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked $CARGO_FLAGS && k8s/make-root target/release/cogwheel /image

FROM scratch AS prebuilt
COPY image /image

FROM ${SOURCE} AS files

FROM scratch
COPY --from=files /image/ /
LABEL org.opencontainers.image.title=cogwheel org.opencontainers.image.licenses=Apache-2.0
# /tmp is the only place that a pod may write to, and the built-in model keeps its download under HOME.
ENV PATH=/usr/bin HOME=/tmp
USER 65532:65532
ENTRYPOINT ["/usr/bin/cogwheel"]
